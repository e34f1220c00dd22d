//! `trueup account`.

use anyhow::{Result, ensure};
use serde_json::json;
use trueup_object::ObjectExt;

use crate::Client;
use crate::api::{Api, Route};
use crate::input::{self, Consent};
use crate::output::{cell, moment};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the local accounts
    List,
    /// Show an account and its tokens
    Get(Whose),
    /// Show who the server takes you for
    #[command(alias = "whoami")]
    GetUserInfo,
    /// Say whether you may do something, such as: sync applications 'shop/*'
    CanI { action: String, resource: String, object: String },
    /// Change a password, which ends that account's logins and tokens
    UpdatePassword {
        #[command(flatten)]
        whose: Whose,
        /// Your own password; asked for, or read from standard input, if left out
        #[arg(long, value_name = "PASSWORD")]
        current_password: Option<String>,
        /// Asked for, or read from standard input, if left out
        #[arg(long, value_name = "PASSWORD")]
        new_password: Option<String>,
    },
    /// Print a new API token
    GenerateToken {
        #[command(flatten)]
        whose: Whose,
        #[command(flatten)]
        token: NewToken,
    },
    /// Revoke an API token
    DeleteToken {
        id: String,
        #[command(flatten)]
        whose: Whose,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
pub(crate) struct Whose {
    /// [default: your own]
    #[arg(short, long)]
    account: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct NewToken {
    /// How long it is valid, such as 12h or 30d; 0 is for ever
    #[arg(short, long, default_value = "0", value_parser = input::lifetime, value_name = "DURATION")]
    expires_in: u64,
    /// What to call it [default: a random name]
    #[arg(short, long)]
    id: Option<String>,
}

impl NewToken {
    /// The token is printed alone, for a script to capture.
    pub(crate) async fn issue(self, Client { api, out }: &Client, route: Route) -> Result<()> {
        let issued = api.post(route, &json!({"expiresIn": self.expires_in, "id": self.id.unwrap_or_default()})).await?;
        out.done(&issued, issued.text_at(&["token"]))
    }
}

impl Whose {
    async fn name(self, api: &Api) -> Result<String> {
        if let Some(name) = self.account {
            return Ok(name);
        }
        let name = cell(&api.get(Route::to(&["session", "userinfo"])).await?, &["username"]);
        ensure!(!name.is_empty(), "you are not logged in: run `trueup login SERVER`");
        Ok(name)
    }
}

pub(crate) async fn run(client: &Client, command: Command) -> Result<()> {
    let Client { api, out } = client;
    let row = |it: &serde_json::Value| {
        [cell(it, &["name"]), (it["enabled"] == true).to_string(), cell(it, &["capabilities"])]
    };
    let header = ["NAME", "ENABLED", "CAPABILITIES"];
    match command {
        Command::List => out.list(&api.items(Route::to(&["account"])).await?, "You can see no account.", header, row),
        Command::Get(whose) => {
            let account = api.get(Route::to(&["account", &whose.name(api).await?])).await?;
            let tokens = account.list_at(&["tokens"]).iter();
            let tokens = tokens.map(|it| [cell(it, &["id"]), moment(&it["issuedAt"]), moment(&it["expiresAt"])]);
            out.show(&account, |text| {
                text.table(header, [row(&account)]);
                text.table(["TOKEN", "ISSUED", "EXPIRES"], tokens);
            })
        }
        Command::GetUserInfo => {
            let user = api.get(Route::to(&["session", "userinfo"])).await?;
            let known = [("Username", "username"), ("Issuer", "iss"), ("Groups", "groups")];
            let known = known.map(|(label, key)| (label, cell(&user, &[key])));
            let logged_in = ("Logged in", (user["loggedIn"] == true).to_string());
            out.show(&user, |text| text.fields([logged_in].into_iter().chain(known)))
        }
        Command::CanI { action, resource, object } => {
            let answer = api.get(Route::to(&["account", "can-i", &resource, &action, &object])).await?;
            out.done(&answer, answer.text_at(&["value"]))
        }
        Command::UpdatePassword { whose, current_password, new_password } => {
            let name = whose.name(api).await?;
            let current = input::secret(current_password, "Your password:")?;
            let is_typed = new_password.is_none() && std::io::IsTerminal::is_terminal(&std::io::stdin());
            let new = input::secret(new_password, &format!("New password for {name}:"))?;
            ensure!(!is_typed || input::secret(None, "The same again:")? == new, "the two passwords differ");
            let change = json!({"name": name, "currentPassword": current, "newPassword": new});
            let answer = api.put(Route::to(&["account", "password"]), &change).await?;
            out.done(&answer, &format!("Changed the password of {name}, who must now log in again."))
        }
        Command::GenerateToken { whose, token } => {
            token.issue(client, Route::to(&["account", &whose.name(api).await?, "token"])).await
        }
        Command::DeleteToken { id, whose, consent } => {
            let name = whose.name(api).await?;
            consent.ask(&format!("Revoke the token {id} of {name}?"))?;
            out.done(&api.delete(Route::to(&["account", &name, "token", &id])).await?, &format!("Revoked {id}."))
        }
    }
}
