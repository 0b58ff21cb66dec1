# Whatever takes tags must have the required ones. A provider's default_tags count.
package main

deny_tags contains message if {
	some resource in written
	"tags" in object.keys(resource.change.after)
	not tags_are_hidden(resource)
	some tag in data.settings.required_tags
	not has_tag(resource.change, tag)
	message := sprintf("%s lacks the tag %s", [resource.address, tag])
}

review_tags contains message if {
	some resource in written
	tags_are_hidden(resource)
	message := sprintf("the tags of %s are sensitive or not known yet, so they cannot be checked", [resource.address])
}

tags_are_hidden(resource) if resource.change.after.tags == masked

tags_are_hidden(resource) if resource.change.after_unknown.tags == true

has_tag(change, tag) if {
	some field in ["tags", "tags_all"]
	count(change.after[field][tag]) > 0
}

has_tag(change, tag) if {
	some field in ["tags", "tags_all"]
	change.after_unknown[field][tag] == true
}
