# What regorus by itself gets wrong. conftest must find the same tests passing.
package v1

import data.a
import data.mixed

names contains item.m if some item in mixed

bare contains mixed[_].m

pairs[item.k] := item.m if some item in mixed

test_an_undefined_head_drops_only_its_own_solution if {
	names == {"x"}
	bare == {"x"}
	pairs == {"a": "x"}
}

environment(it) := it.tags.env if {
	it.acl
} else := it.owner if {
	true # A comment ends the body.
} else := "none"

never if false

fallback := never if a.acl else := 2

test_an_undefined_value_goes_on_to_else if [environment(a), fallback] == ["none", 2]

same(x, x) := true

test_a_repeated_parameter_is_one_value if {
	same(1, 1)
	not same(1, 2)
}

negations contains "call" if not startswith(a.nope, "0.")

negations contains "member" if not a.nope in {"public"}

negations contains "nested" if not count(a.tags) > 0

negations contains "unequal" if not a.nope != 1

negations contains "index" if not a[a.nope]

negations contains "rule" if not is_string(never)

negations contains "side" if not lower(a.nope) == "x"

negations contains "equal" if not a.nope == 1

negations contains "reference" if not a.tags.owner

negations contains "null" if not startswith(a.tags, "a")

negations contains "text" if not "y" in {`x`, a.acl, ""}

negations contains "with" if not startswith(input.name, "x") with input as {"name": "y"}

test_a_negation_is_undefined_with_its_operands if negations == {"equal", "reference", "null", "text", "with"}

test_a_wrong_type_is_undefined if {
	[x | some x in a.tags] == []
	[x | x := a.tags + 1] == []
	[x | x := (a.size + 1) * (a.size - 4) / 2] == [-3]
	{1, 2} - {a.size} == {1}
}

test_walk_goes_through_every_pair if {
	[path | [path, "y"] = walk(a)] == [["list", 1]]
	[path | walk(a, [path, "y"])] == [["list", 1]]
	count([1 | [_, outer] := walk({"é": [1]}); _ = walk(outer)]) == 6
}

acl := a.acl

is_like_a if input.acl == acl

test_a_rule_is_read_on_both_sides_of_a_with if is_like_a with input as {"acl": acl}

test_regular_expressions_are_gos if {
	not regex.match(`^\w+-db$`, "é-db")
	regex.match(`^\<a\>\b?$`, "<a>")
	regex.match(`^[\w.-]{1,255}$`, "a.b")
	regex.match(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,64}$`, "é 1")
	regex.match(`^[\w-.]+\${.*}\Qa.b\E[a-z[][^]&]$`, "a-${x}a.b[c")
	regex.split(`\W`, "aéb") == ["a", "b"]
}

test_other_builtins if {
	semver.compare("v1.2.0", "1.9.0") == -1
	numbers.range(3, 1) == [3, 2, 1]
	sprintf("%-3s|%v", ["a", {1}, 2]) == "a  |{1}%!(EXTRA int=2)"
	yaml.unmarshal("a: yes") == {"a": true}
}

test_days_run_over_into_the_next_month if {
	start := time.parse_rfc3339_ns("2025-01-31T10:00:00Z")
	time.add_date(start, 0, 1, 0) == time.parse_rfc3339_ns("2025-03-03T10:00:00Z")
	time.add_date(start, -1, 1, -40) == time.parse_rfc3339_ns("2024-01-22T10:00:00Z")
}

test_texts_are_replaced_and_quoted_in_one_pass if {
	strings.replace_n({"b": "c", "a": "b", "ab": "x"}, "abé") == "bcé"
	glob.quote_meta(`a*?[x]{y,z}\-!`) == `a\*\?\[x\]\{y,z\}\\-!`
}

remainder(number) := number % 2

is_json(value) := json.is_valid(value)

test_wrong_arguments if {
	remainder(7) == 1
	not remainder(1.5)
	[is_json(value) | some value in [1, "{", "[1]"]] == [false, false, true]
}

test_data_is_yaml_1_1 if data.prod == {"banned": ["public"], "22": [true, false, "no", 8, 1000, 31, 1.5, "1.2.3", null]}
