//! The server's certificate. Its files are read again when they change, so a renewal needs no restart.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use toolcell::internal::read;

const CHECK_PERIOD: Duration = Duration::from_secs(5);

/// The PEM files of the certificate chain and of its private key.
#[derive(Clone)]
pub(super) struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub(super) struct Tls(RwLock<TlsAcceptor>);

impl Tls {
    pub fn start(files: TlsFiles) -> io::Result<Arc<Self>> {
        let texts = files.read().map_err(io::Error::other)?;
        let tls = Arc::new(Self(files.acceptor(&texts).map_err(io::Error::other)?.into()));
        tokio::spawn(follow(Arc::downgrade(&tls), files, texts));
        Ok(tls)
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.0.read().clone()
    }
}

impl TlsFiles {
    fn read(&self) -> Result<[String; 2], String> {
        let text = |path: &PathBuf| read::text(path).map_err(|why| format!("{}: {why}", path.display()));
        Ok([text(&self.certificate)?, text(&self.key)?])
    }

    fn acceptor(&self, [certificates, key]: &[String; 2]) -> Result<TlsAcceptor, String> {
        let (certificate_file, key_file) = (self.certificate.display(), self.key.display());
        let chain =
            CertificateDer::pem_slice_iter(certificates.as_bytes()).collect::<Result<Vec<_>, _>>().ok();
        let chain = chain
            .filter(|chain| !chain.is_empty())
            .ok_or(format!("{certificate_file} has no certificate in PEM"))?;
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes());
        let key = key.map_err(|_| format!("{key_file} has no private key in PEM, without a passphrase"))?;
        let config = ServerConfig::builder_with_provider(toolcell_sandbox::tls().crypto_provider().clone())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let config = config
            .map_err(|why| format!("{key_file} cannot serve as the key of {certificate_file}: {why}"))?;
        Ok(Arc::new(config).into())
    }
}

async fn follow(tls: Weak<Tls>, files: TlsFiles, mut seen: [String; 2]) -> Option<()> {
    loop {
        tokio::time::sleep(CHECK_PERIOD).await;
        let (tls, reading) = (tls.upgrade()?, files.clone());
        let read = tokio::task::spawn_blocking(move || reading.read()).await.ok()?;
        let Some(texts) = read.ok().filter(|texts| *texts != seen) else { continue };
        match files.acceptor(&texts) {
            Ok(acceptor) => *tls.0.write() = acceptor,
            Err(why) => tracing::error!("{why}. The last good certificate stays in use."),
        }
        seen = texts;
    }
}
