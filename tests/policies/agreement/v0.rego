package v0

name(x) = y { x == 1; y := "one" } { x == 2; y := "two" }

next(x) = x.n + 1 { x.a } {
	x.b
}

found[item.m] { item := [{"z": 1}, {"m": "x"}][_] }

test_statements_are_in_any_order {
	not startswith(word, "a")
	word = "b"
}

test_each_body_is_a_rule { [name(1), name(2), next({"b": 1, "n": 1})] == ["one", "two", 2] }

test_an_undefined_head_drops_only_its_own_solution { found == {"x"} }
