//! Edits to the Secrets and projects that hold passwords, keys and token lists. Each starts from what the cluster has
//! now, and returns once this process would act on the result.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};
use trueup_cluster::Resource;
use trueup_model::Project;

use crate::{AccessError, Logins};

impl Logins {
    /// A Secret that is missing is made.
    pub(crate) async fn edit_secret(
        &self,
        name: &str,
        edit: impl FnMut(&mut Value) -> Result<(), AccessError>,
    ) -> Result<(), AccessError> {
        let _turn = self.0.writing.lock().await;
        self.0.store.modify_or_add(&Resource::SECRETS, name, edit).await.map(drop)
    }

    /// A Secret that is missing reads as an empty one without a version.
    pub(crate) async fn read_secret(&self, name: &str) -> Result<Value, AccessError> {
        let found = self.0.store.fetch(&Resource::SECRETS, name).await?;
        Ok(found.unwrap_or_else(|| json!({"metadata": {"name": name}})))
    }

    /// Only over the version that was read.
    pub(crate) async fn save_secret(&self, secret: &Value) -> Result<(), AccessError> {
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        self.edit_secret(name, |current| {
            if current["metadata"]["resourceVersion"] != secret["metadata"]["resourceVersion"] {
                return Err(AccessError::Unavailable(format!("the Secret {name} was changed meanwhile")));
            }
            current.clone_from(secret);
            Ok(())
        })
        .await
    }

    /// `edit` is given the object to change, and its typed form to read.
    pub(crate) async fn edit_project<T>(
        &self,
        name: &str,
        edit: impl Fn(&mut Value, &Project) -> Result<T, AccessError>,
    ) -> Result<T, AccessError> {
        let _turn = self.0.writing.lock().await;
        let edit = |object: &mut Value| {
            let unreadable = |error| AccessError::Invalid(format!("project '{name}' cannot be read: {error}"));
            let typed = Project::deserialize(&*object).map_err(unreadable)?;
            edit(object, &typed)
        };
        self.0.store.modify(&Resource::PROJECTS, name, edit).await.map(|(outcome, _)| outcome)
    }
}

/// Empty if absent.
pub(crate) fn secret_value(secret: &Value, key: &str) -> String {
    let bytes = BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) fn set_secret_value(secret: &mut Value, key: &str, value: &str) {
    secret["data"][key] = BASE64_STANDARD.encode(value).into();
}
