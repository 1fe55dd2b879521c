use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use lakegate_frontends::{hive, http, trino};
use lakegate_gateway::{Gateway, GatewayConfig, Generation};
use lakegate_host::Host;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::client::Client;

pub const PATIENCE: Duration = Duration::from_secs(60);

const EMBEDDED: &str = r#"
engine = "sqlite"
path = "."
schemas = { test = "test.db", other = "other.db" }
catalogs = { shop = "" }
"#;

const PLUGINS: [&str; 3] = [
    r#"
    module = "token-auth"
    config.tokens = [
      { user = "analyst", token = "analyst-token" },
      { user = "capped", token = "capped-token" },
    ]
    "#,
    "module = 'table-coordinates'",
    r#"
    module = "result-limits"
    config.rules = [{ user = "capped", max_rows = 100, on_exceed = "truncate" }]
    "#,
];

static HOST: LazyLock<Host> = LazyLock::new(|| Host::new(Host::default_cache_folder()).unwrap());

pub struct Server {
    pub address: SocketAddr,
    pub gateway: Arc<Gateway>,
    pub draining: watch::Sender<bool>,
    _runtime: Runtime,
    _folder: TempDir,
}

impl Server {
    /// Over the embedded engine. `settings` is the `[http]` section.
    pub fn start(settings: &str) -> Self {
        Self::with_pool(EMBEDDED, settings)
    }

    /// A replica whose Trino engine is whatever listens at `engine`.
    pub fn before(engine: SocketAddr) -> Self {
        let pool = format!(
            "engine = 'trino'\nbackends = ['http://{engine}']\ncatalogs = {{ shop = 'shop' }}\n\
             user = 'analyst'\npassword = 'analyst-token'"
        );
        Self::with_pool(&pool, "")
    }

    fn with_pool(pool: &str, settings: &str) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let folder = tempfile::tempdir().unwrap();
        for file in ["test.db", "other.db"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let config = GatewayConfig {
            pools: ["home", "spare"].map(|it| (it.into(), toml::from_str(pool).unwrap())).into(),
            plugins: PLUGINS.map(|it| toml::from_str(it).unwrap()).into(),
            cluster: toml::from_str("secret = 'a secret that all of the replicas share'").unwrap(),
            ..GatewayConfig::default()
        };
        let generation = runtime.block_on(Generation::build(&config, folder.path(), &HOST, None));
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let _entered = runtime.enter();
        let gateway = Gateway::new(generation.unwrap_or_else(|error| panic!("{}", error.message)));

        let (settings, thrift) = (toml::from_str(settings).unwrap(), hive::Config::default());
        let state = hive::State::new(&thrift);
        let hive = hive::Frontend::new(gateway.clone(), "home".into(), &thrift, None, state);
        let trino =
            trino::Frontend::new(gateway.clone(), "home".into(), trino::State::new(&settings));
        let frontend = Arc::new(http::Frontend::new(&settings, None, hive, trino));
        let (address, (draining, signal)) = (listener.local_addr().unwrap(), watch::channel(false));
        runtime.spawn(async move {
            while let Ok((stream, peer)) = listener.accept().await {
                let (frontend, signal) = (frontend.clone(), signal.clone());
                stream.set_nodelay(true).unwrap();
                tokio::spawn(async move { frontend.serve(stream, Some(peer.ip()), signal).await });
            }
        });
        Self { address, gateway, draining, _runtime: runtime, _folder: folder }
    }

    pub fn client(&self, user: &str) -> Client {
        Client::new(self.address, user)
    }

    pub fn wait_for_sessions(&self, count: usize) {
        let deadline = Instant::now() + PATIENCE;
        while self.gateway.open_sessions() != count {
            assert!(Instant::now() < deadline, "{} sessions", self.gateway.open_sessions());
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}
