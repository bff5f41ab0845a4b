//! Holds the plugins that tenants upload to the operator's policy.

use toolcell_catalog::internal::{CODE_EXEC, RUN_CODE, STREAM_GUARD, ToolIdExt};
use toolcell_catalog::{
    Diagnostic, Error, ErrorKind, Limits, PluginSettings, Result, ScopeId, TenantId, ToolId,
};
use toolcell_sandbox::Component;

use super::Stored;
use super::index::Entry;
use crate::config::sidecar;
use crate::config::upload_policy::UploadPolicy;
use crate::offer::merge::MergedSettings;
use crate::offer::overrides::{self, Layer};

impl Stored {
    /// The policy for a tenant's uploads. Fails if the tenant may not upload.
    pub fn upload_policy(&self, tenant: &TenantId) -> Result<&UploadPolicy> {
        let message = "this tenant may not upload plugins. The operator allows that under [uploads].";
        let policy = self.0.context.uploads.as_ref().filter(|policy| policy.admits(tenant));
        policy.ok_or_else(|| Error::new(ErrorKind::Denied, message))
    }

    /// Checks that a tenant's component only offers tools. Any other kind would be given other plugins' data.
    pub fn check_upload(&self, name: &str, component: &Component) -> Result<()> {
        let settings = PluginSettings::default();
        let is_other_kind = component.detector(name, &settings, Limits::default()).is_some()
            || component.runner(name, &settings).is_some()
            || component.interpreter(name).is_some()
            || component.connector(name).is_some();
        let is_reserved = name.contains("__")
            || [ToolId::BUILT_IN, CODE_EXEC, RUN_CODE, STREAM_GUARD, "configured"]
                .iter()
                .any(|it| it.eq_ignore_ascii_case(name));
        let why = match (is_other_kind, is_reserved) {
            (true, _) => {
                "a tenant may upload only tools, and no detector, connector or runner of plans or scripts"
            }
            (_, true) => "that name is reserved, as is any with `__` in it. Choose another.",
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Denied, why))
    }

    /// Checks the settings that a tenant wants for its upload.
    pub fn check_upload_settings(&self, tenant: &TenantId, text: &str) -> Result<()> {
        let refused =
            |kind, why| Error::new(kind, format!("the settings are refused, and the old ones stay: {why}"));
        let sidecar = sidecar::parse(text).map_err(|why| refused(ErrorKind::InvalidArguments, why))?;
        self.upload_policy(tenant)?.check(&sidecar).map_err(|why| refused(ErrorKind::Denied, why))
    }

    /// An upload is checked again here, since the policy may have changed.
    pub(super) fn settings_of_upload<'a>(
        &self,
        entry: &Entry,
        layers: &[Layer<'a>],
        scope: &ScopeId,
    ) -> Result<MergedSettings<'a>, Diagnostic> {
        let withdrawn = |why: String| {
            Diagnostic::error(&entry.origin, format!("it is withdrawn: {why}")).about(&entry.name)
        };
        let policy = self.upload_policy(scope.tenant()).map_err(|error| withdrawn(error.to_string()))?;
        if let Some(Ok(sidecar)) = &entry.sidecar {
            policy.check(sidecar).map_err(withdrawn)?;
        }
        let mut merged = overrides::settings(layers, 2, scope)?;
        policy.lower_limits(&mut merged.settings);
        // A plugin of the operator's may have had this name, or may get it.
        merged.settings.bucket = Some(format!("upload:{}", entry.name.to_lowercase()));
        Ok(merged)
    }
}
