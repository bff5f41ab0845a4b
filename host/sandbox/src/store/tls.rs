//! The TLS settings of the host's outgoing connections.

use std::sync::{Arc, LazyLock};

use rustls::{ClientConfig, RootCertStore};

/// Returns the TLS settings for every client in the host. They trust the system's roots, or those of `SSL_CERT_FILE`.
pub fn tls() -> Arc<ClientConfig> {
    static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        let found = rustls_native_certs::load_native_certs();
        roots.add_parsable_certificates(found.certs);
        if roots.is_empty() {
            let why = found.errors.first().map(|error| format!(" ({error})")).unwrap_or_default();
            tracing::warn!(
                "no root certificates were found{why}, so HTTPS will fail. Install some, or set SSL_CERT_FILE."
            );
        }
        // The provider is named and not installed, since that choice is the embedding program's.
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but aws-lc adds minutes to every build"
        )]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder =
            builder.with_safe_default_protocol_versions().expect("ring supports the default versions");
        Arc::new(builder.with_root_certificates(roots).with_no_client_auth())
    });
    CONFIG.clone()
}
