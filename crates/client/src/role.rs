//! `trueup proj role`.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use crate::account::NewToken;
use crate::api::Route;
use crate::edit::Edit;
use crate::input::Consent;
use crate::output::{cell, moment};
use crate::{Client, project};

const ROLES: [&str; 2] = ["spec", "roles"];

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List a project's roles
    List { project: String },
    /// Show a role's policies, groups and tokens
    Get(Role),
    /// Add a role that may do nothing yet
    Create {
        #[command(flatten)]
        role: Role,
        /// What the role is for
        #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
        description: String,
    },
    /// Delete a role, which revokes its tokens
    Delete(Removal),
    /// Allow or deny an action
    AddPolicy(Policy),
    /// Take back a policy
    RemovePolicy(Policy),
    /// Give the role to a group of the login provider
    AddGroup(Membership),
    /// Take the role from a group
    RemoveGroup(Membership),
    /// Print a new token for the role
    CreateToken {
        #[command(flatten)]
        role: Role,
        #[command(flatten)]
        token: NewToken,
        /// Print the token alone, as is the default
        #[arg(short, long, conflicts_with = "output")]
        token_only: bool,
    },
    /// Revoke a token
    DeleteToken {
        #[command(flatten)]
        removal: Removal,
        /// Its id, or the second at which it was issued
        token: String,
    },
}

#[derive(Args)]
pub(crate) struct Role {
    project: String,
    #[arg(value_name = "ROLE")]
    name: String,
}

#[derive(Args)]
pub(crate) struct Removal {
    #[command(flatten)]
    role: Role,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub(crate) struct Membership {
    #[command(flatten)]
    role: Role,
    group: String,
}

#[derive(Args)]
pub(crate) struct Policy {
    #[command(flatten)]
    role: Role,
    /// Such as get, sync or '*'
    #[arg(short, long)]
    action: String,
    /// A name or pattern within the project
    #[arg(long)]
    object: String,
    /// What the policy does
    #[arg(short, long, default_value = "allow", value_parser = ["allow", "deny"])]
    permission: String,
    /// The sort of object
    #[arg(short, long, default_value = "applications")]
    resource: String,
}

impl Policy {
    fn line(&self) -> String {
        let Self { role: Role { project, name }, action, object, permission, resource } = self;
        format!("p, proj:{project}:{name}, {resource}, {action}, {project}/{object}, {permission}")
    }
}

impl Role {
    fn is(&self, entry: &Value) -> bool {
        entry["name"] == self.name
    }

    fn find(&self, project: &Value) -> Result<Value> {
        let found = project.list_at(&ROLES).iter().find(|entry| self.is(entry)).cloned();
        found.with_context(|| format!("there is no role {}: see `trueup proj role list {}`", self.name, self.project))
    }

    async fn get(&self, client: &Client) -> Result<Value> {
        self.find(&client.api.get(Route::to(&["projects", &self.project])).await?)
    }

    /// Puts `item` in one of the role's lists, or takes it out.
    async fn edit(&self, client: &Client, list: &str, item: &str, is_wanted: bool) -> Result<()> {
        let change = |project: &mut Value| {
            let mut role = self.find(project)?;
            let found = role.put_item(&[list], is_wanted.then(|| item.into()), |entry| entry == item);
            ensure!(is_wanted || found, "the role's {list} lack {item:?}: `trueup proj role get` shows them");
            project.put_item(&ROLES, Some(role), |entry| self.is(entry));
            Ok(())
        };
        project::edit(client, &self.project, change).await
    }
}

pub(crate) async fn run(client: &Client, command: Command) -> Result<()> {
    let Client { api, out } = client;
    let header = ["ROLE", "GROUPS", "DESCRIPTION"];
    let row = |role: &Value| ["name", "groups", "description"].map(|key| cell(role, &[key]));
    match command {
        Command::List { project } => {
            let project = api.get(Route::to(&["projects", &project])).await?;
            out.list(project.list_at(&ROLES), "No roles. `trueup proj role create` adds one.", header, row)
        }
        Command::Get(role) => {
            let role = role.get(client).await?;
            let tokens = role.list_at(&["jwtTokens"]).iter();
            let tokens = tokens.map(|token| [cell(token, &["id"]), moment(&token["iat"]), moment(&token["exp"])]);
            out.show(&role, |text| {
                text.table(header, [row(&role)]);
                text.table(["POLICY"], role.list_at(&["policies"]).iter().map(|policy| [cell(policy, &[])]));
                text.table(["TOKEN", "ISSUED", "EXPIRES"], tokens);
            })
        }
        Command::Create { role, description } => {
            let add = |project: &mut Value| {
                match role.find(project) {
                    Ok(found) => ensure!(
                        description.is_empty() || found["description"] == description,
                        "the role {} exists, with another description",
                        role.name
                    ),
                    Err(_) => {
                        let new = json!({"name": role.name, "description": description});
                        project.put_item(&ROLES, Some(new), |_| false);
                    }
                }
                Ok(())
            };
            project::edit(client, &role.project, add).await
        }
        Command::Delete(Removal { role, consent }) => {
            consent.ask(&format!("Delete the role {}, and revoke its tokens?", role.name))?;
            let remove = |project: &mut Value| {
                role.find(project)?;
                project.put_item(&ROLES, None, |entry| role.is(entry));
                Ok(())
            };
            project::edit(client, &role.project, remove).await
        }
        Command::AddPolicy(policy) => policy.role.edit(client, "policies", &policy.line(), true).await,
        Command::RemovePolicy(policy) => policy.role.edit(client, "policies", &policy.line(), false).await,
        Command::AddGroup(Membership { role, group }) => role.edit(client, "groups", &group, true).await,
        Command::RemoveGroup(Membership { role, group }) => role.edit(client, "groups", &group, false).await,
        Command::CreateToken { role, token, token_only: _ } => {
            token.issue(client, Route::to(&["projects", &role.project, "roles", &role.name, "token"])).await
        }
        Command::DeleteToken { removal: Removal { role, consent }, token } => {
            let found = role.get(client).await?;
            let is_meant = |entry: &&Value| entry["id"] == token || cell(entry, &["iat"]) == token;
            let entry = found.list_at(&["jwtTokens"]).iter().find(is_meant);
            let entry =
                entry.with_context(|| format!("there is no token {token}: `trueup proj role get` lists them"))?;
            consent.ask(&format!("Revoke the token {token} of {}?", role.name))?;
            let route = Route::to(&["projects", &role.project, "roles", &role.name, "token", &cell(entry, &["iat"])]);
            out.done(&api.delete(route.with("id", entry["id"].as_str())).await?, &format!("Revoked {token}."))
        }
    }
}
