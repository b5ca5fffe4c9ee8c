//! Certificates, and a client that speaks HTTP/2.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use h2::SendStream;
use h2::client::{ResponseFuture, SendRequest};
use http::request::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// Writes NAME.pem and NAME.key.
pub fn certify(folder: &Path, name: &str) -> CertificateDer<'static> {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    fs::write(folder.join(format!("{name}.pem")), made.cert.pem()).unwrap();
    fs::write(folder.join(format!("{name}.key")), made.key_pair.serialize_pem()).unwrap();
    made.cert.der().clone()
}

pub struct Http2(SendRequest<Bytes>);

impl Http2 {
    pub async fn plain(port: u16) -> Self {
        Self::over(TcpStream::connect(("127.0.0.1", port)).await.unwrap()).await
    }

    /// `None` if the server's certificate is refused.
    #[expect(deprecated, reason = "ring is the one provider that is built")]
    pub async fn secure(
        port: u16,
        name: &'static str,
        root: &CertificateDer<'static>,
    ) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(root.clone()).unwrap();
        let mut config =
            ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec()];
        let tcp = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        let tls = TlsConnector::from(Arc::new(config)).connect(name.try_into().unwrap(), tcp);
        Some(Self::over(tls.await.ok()?).await)
    }

    async fn over(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let (sender, connection) = h2::client::handshake(io).await.unwrap();
        tokio::spawn(connection);
        Self(sender)
    }

    pub async fn begin(
        &self,
        request: Builder,
        is_whole: bool,
    ) -> (ResponseFuture, SendStream<Bytes>) {
        let mut sender = self.0.clone().ready().await.unwrap();
        sender.send_request(request.body(()).unwrap(), is_whole).unwrap()
    }

    /// The status and the body.
    pub async fn ask(&self, request: Builder, body: &[u8]) -> (u16, Vec<u8>) {
        let (response, mut upload) = self.begin(request, body.is_empty()).await;
        if !body.is_empty() {
            upload.send_data(Bytes::copy_from_slice(body), true).unwrap();
        }
        let (head, mut download) = response.await.unwrap().into_parts();
        let mut all = Vec::new();
        while let Some(piece) = download.data().await {
            let piece = piece.unwrap();
            download.flow_control().release_capacity(piece.len()).unwrap();
            all.extend(piece);
        }
        (head.status.as_u16(), all)
    }
}
