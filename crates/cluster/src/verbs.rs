//! Reading and writing single objects. Answers are JSON, for the caller to parse as far as it needs.

use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};
use trueup_object::PatchType;

use crate::{
    ApiError, Cluster, Resource,
    client::Call,
    resource::{escaped, version_path},
};

#[derive(Clone, Copy, Debug)]
pub struct WriteOptions<'a> {
    pub manager: &'a str,
    pub dry_run: bool,
}

impl<'a> WriteOptions<'a> {
    pub const fn by(manager: &'a str) -> Self {
        Self { manager, dry_run: false }
    }

    fn query(self) -> String {
        format!("?fieldManager={}{}", escaped(self.manager), if self.dry_run { "&dryRun=All" } else { "" })
    }
}

impl Cluster {
    /// Any path, such as `/readyz`.
    pub async fn get_path(&self, path: &str) -> Result<Bytes, ApiError> {
        self.call(Call::get(path)).await
    }

    pub async fn openapi(&self, api_version: &str) -> Result<Bytes, ApiError> {
        self.get_path(&format!("/openapi/v3{}", version_path(api_version))).await
    }

    pub async fn get(&self, resource: &Resource, namespace: &str, name: &str) -> Result<Option<Bytes>, ApiError> {
        match self.get_path(&object_path(resource, namespace, name)?).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        body: &Value,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, ApiError> {
        let path = resource.collection_path(namespace) + &options.query();
        self.call(Call::with_body(Method::POST, &path, body)).await
    }

    pub async fn replace(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        body: &Value,
        options: WriteOptions<'_>,
    ) -> Result<Bytes, ApiError> {
        let path = object_path(resource, namespace, name)? + &options.query();
        self.call(Call::with_body(Method::PUT, &path, body)).await
    }

    /// For a subresource, add it to the resource's path and call [`Cluster::patch_path`].
    pub async fn patch(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        (kind, body): (PatchType, &Value),
        options: WriteOptions<'_>,
    ) -> Result<Bytes, ApiError> {
        self.patch_path(&object_path(resource, namespace, name)?, (kind, body), options).await
    }

    pub async fn patch_path(
        &self,
        path: &str,
        (kind, body): (PatchType, &Value),
        options: WriteOptions<'_>,
    ) -> Result<Bytes, ApiError> {
        let (content_type, force) = (kind.content_type(), if kind == PatchType::Apply { "&force=true" } else { "" });
        let path = format!("{path}{}{force}", options.query());
        self.call(Call { content_type, ..Call::with_body(Method::PATCH, &path, body) }).await
    }

    /// Deletes the object only if it still has this UID. Answers with the object, or with a `Status` if it is gone.
    /// `propagation` is `Foreground`, `Background` or `Orphan`.
    pub async fn delete(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        uid: &str,
        propagation: &str,
    ) -> Result<Bytes, ApiError> {
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": propagation});
        self.delete_with(resource, namespace, name, &options).await
    }

    /// `options` is a `DeleteOptions`.
    pub async fn delete_with(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        options: &Value,
    ) -> Result<Bytes, ApiError> {
        self.call(Call::with_body(Method::DELETE, &object_path(resource, namespace, name)?, options)).await
    }
}

/// Without a name or its namespace, a path would address a whole collection.
pub(crate) fn object_path(resource: &Resource, namespace: &str, name: &str) -> Result<String, ApiError> {
    let unusable = |segment| matches!(segment, "" | "." | "..");
    let missing = match () {
        () if unusable(name) => "name",
        () if resource.namespaced && unusable(namespace) => "namespace",
        () => return Ok(resource.path(namespace, name)),
    };
    Err(ApiError::Refused { code: 400, message: format!("the {} has no usable {missing}", resource.kind) })
}
