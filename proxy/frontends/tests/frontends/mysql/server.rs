use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use lakegate_frontends::mysql::Frontend;
use lakegate_gateway::{Gateway, GatewayConfig, Generation};
use lakegate_host::Host;
use mysql::{Conn, OptsBuilder};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};

const POOL: &str = r#"
engine = "sqlite"
path = "."
schemas = { test = "test.db", other = "other.db" }
catalogs = { shop = "" }
"#;

/// The hash is that of `abc`.
const TOKENS: &str = r#"
module = "token-auth"
config.tokens = [
  { user = "analyst", token = "analyst-token" },
  { user = "hashed", token_sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" },
]
"#;

pub const PATIENCE: Duration = Duration::from_secs(30);

static HOST: LazyLock<Host> = LazyLock::new(|| Host::new(Host::default_cache_folder()).unwrap());

pub struct Server {
    pub address: SocketAddr,
    pub gateway: Arc<Gateway>,
    pub frontend: Arc<Frontend>,
    pub draining: watch::Sender<bool>,
    pub certificate: CertificateDer<'static>,
    pub runtime: Runtime,
    _folder: TempDir,
}

impl Server {
    /// `settings` is the `[mysql]` section.
    pub fn start(settings: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let folder = tempfile::tempdir().unwrap();
        for file in ["test.db", "other.db"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let config = GatewayConfig {
            pools: [("embedded".to_owned(), toml::from_str(POOL).unwrap())].into(),
            plugins: ["module = 'table-coordinates'", TOKENS]
                .map(|it| toml::from_str(it).unwrap())
                .into(),
            ..GatewayConfig::default()
        };
        let generation = runtime.block_on(Generation::build(&config, folder.path(), &HOST, None));
        let gateway = Gateway::new(generation.unwrap_or_else(|error| panic!("{}", error.message)));

        let signed = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let certificate = signed.cert.der().clone();
        let key = PrivatePkcs8KeyDer::from(signed.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring is the only provider in this build")]
        let tls = ServerConfig::builder().with_no_client_auth();
        let tls = Arc::new(tls.with_single_cert(vec![certificate.clone()], key.into()).unwrap());

        let settings = toml::from_str(settings).unwrap();
        let frontend = Arc::new(Frontend::new(gateway.clone(), "embedded".into(), &settings, tls));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, (draining, signal)) = (listener.local_addr().unwrap(), watch::channel(false));
        let serving = frontend.clone();
        runtime.spawn(async move {
            while let Ok((stream, peer)) = listener.accept().await {
                let (frontend, signal) = (serving.clone(), signal.clone());
                stream.set_nodelay(true).unwrap();
                tokio::spawn(async move { frontend.serve(stream, Some(peer.ip()), signal).await });
            }
        });
        Self { address, gateway, frontend, draining, certificate, runtime, _folder: folder }
    }

    pub fn options(&self) -> OptsBuilder {
        OptsBuilder::new()
            .ip_or_hostname(Some("127.0.0.1"))
            .tcp_port(self.address.port())
            .prefer_socket(false)
            .read_timeout(Some(PATIENCE))
            .max_allowed_packet(Some(1 << 30))
            .user(Some("analyst"))
            .pass(Some("analyst-token"))
            .db_name(Some("test"))
    }

    pub fn connect(&self) -> Conn {
        Conn::new(self.options()).unwrap()
    }

    pub fn wait_for_sessions(&self, count: usize) {
        let deadline = Instant::now() + PATIENCE;
        while self.gateway.open_sessions() != count {
            assert!(Instant::now() < deadline, "{} sessions", self.gateway.open_sessions());
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// The number of the server's error, if there was one.
pub fn code<T>(result: mysql::Result<T>) -> Option<u16> {
    match result {
        Ok(_) => None,
        Err(mysql::Error::MySqlError(error)) => Some(error.code),
        Err(other) => panic!("{other}"),
    }
}
