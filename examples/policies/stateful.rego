# A person must read a plan that destroys or replaces something which holds data.
package main

review_stateful contains message if {
	some resource in changed
	resource.type in data.settings.stateful_types
	"delete" in resource.change.actions
	message := sprintf("%s holds data, and this plan destroys it", [resource.address])
}
