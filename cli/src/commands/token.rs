//! `furrow token`.

use anyhow::Result;
use clap::Subcommand;
use furrow_api::{TokenView, op};
use furrow_shared::model::{Pattern, Role, TokenName, USUAL_TOKEN_LIFE};

use super::access::pattern;
use crate::global::Global;
use crate::home::Home;
use crate::terminal::{note, time, warn};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new token, which acts as you, with your rights or fewer
    Create {
        name: TokenName,
        /// The most that it may do. Give it twice for, say, deployer and approver
        #[arg(long = "role", value_name = "R", value_delimiter = ',')]
        roles: Vec<Role>,
        /// Its workspaces, such as 'team-a-*' [default: that of -w, or else all]
        #[arg(long, value_name = "PATTERN")]
        on: Option<Pattern>,
        /// How long it lasts, up to 366d [default: 90d]
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        expires: Option<std::time::Duration>,
    },
    /// List your tokens and sessions or, for an administrator of all workspaces, everyone's
    List,
    /// End a token, and those that were made with it
    Revoke {
        /// Its id, or the name of one of your own
        token: String,
    },
}

pub async fn run(global: &Global, command: Command) -> Result<()> {
    match command {
        Command::Create { name, roles, on, expires } => {
            let request =
                op::CreateToken { name, roles, on: pattern(global, on)?, expires: expires.map(|it| it.as_secs()) };
            let made = Home::open_aloud(global).await?.call(request).await?;
            note(format!("It lasts until {}, and cannot be shown again.", time(made.about.expires_at)));
            let asked = made.about.created_at + expires.unwrap_or(USUAL_TOKEN_LIFE);
            if made.about.expires_at < asked {
                warn(
                    "it ends with the token that made it, or at that one's logout; for a lasting one, use AWS credentials",
                );
            }
            global.print(&made, &made.token.0)
        }
        Command::List => {
            let tokens = Home::open(global).await?.call(op::Tokens {}).await?.tokens;
            global.print_list("tokens", tokens, ["ID", "NAME", "MAKER", "ROLES", "ON", "EXPIRES"], row)
        }
        Command::Revoke { token } => {
            let revoked = Home::open_aloud(global).await?.call(op::RevokeToken { token }).await?;
            global.print(&revoked, format!("Revoked {} of {}", revoked.id, revoked.maker))
        }
    }
}

fn row(TokenView { id, name, maker, roles, on, expires_at, .. }: TokenView) -> [String; 6] {
    let roles = Some(Vec::from_iter(roles.iter().map(Role::to_string)).join(",")).filter(|roles| !roles.is_empty());
    let name = name.map_or("(session)".to_owned(), |name| name.to_string());
    [id.to_string(), name, maker, roles.unwrap_or("its maker's".to_owned()), on.to_string(), time(expires_at)]
}
