# What the other files share.
package main

# What furrow puts in the place of a secret.
masked := "(sensitive)"

changed contains resource if {
	some resource in input.resource_changes
	resource.mode == "managed"
	resource.change.actions != ["no-op"]
}

written contains resource if {
	some resource in changed
	some action in resource.change.actions
	action in {"create", "update"}
}
