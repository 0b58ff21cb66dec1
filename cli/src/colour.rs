//! Colour for a terminal. `console` turns it off for a pipe, and for NO_COLOR.

use console::Style;

/// For a status, or a step's progress.
pub fn of_status(word: &str) -> Style {
    match word.trim_end() {
        "applied" | "approved" => Style::new().green(),
        "planned" | "previewed" | "differs" | "deferred" | "paused" | "drifted" => Style::new().yellow(),
        "failed" | "lost" | "interrupted" | "held" | "blocked" => Style::new().red(),
        "queued" | "planning" | "applying" => Style::new().cyan(),
        _ => Style::new(),
    }
}

/// The engine's text of a plan, with each line's sign coloured much as the engine would.
pub fn plan(text: &str) -> String {
    let line = |line: &str| {
        let (margin, rest) = line.split_at(line.len() - line.trim_start().len());
        let (sign, words) = rest.split_once(' ').unwrap_or((rest, ""));
        let style = match sign {
            "+" => Style::new().green(),
            "-" | "-/+" | "+/-" | "deny:" | "error:" => Style::new().red(),
            "~" | "review:" | "warn:" => Style::new().yellow(),
            "<=" => Style::new().cyan(),
            "#" if words.starts_with('(') => return format!("{margin}{}", Style::new().dim().apply_to(rest)),
            "#" | "Plan:" | "Policies:" => return format!("{margin}{}", Style::new().bold().apply_to(rest)),
            _ => return line.to_owned(),
        };
        format!("{margin}{}{}", style.apply_to(sign), &rest[sign.len()..])
    };
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}
