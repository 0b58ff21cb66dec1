# Nobody reads a very large plan well.
package main

deny_size contains message if {
	count(changed) > data.settings.most_changes
	message := sprintf(
		"the plan changes %d resources, and the most is %d; split it",
		[count(changed), data.settings.most_changes],
	)
}
