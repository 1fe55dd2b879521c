use std::net::SocketAddr;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use lakegate_frontends::hive::{Frontend, State};
use lakegate_gateway::{Gateway, GatewayConfig, Generation};
use lakegate_host::Host;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_rustls::rustls::ServerConfig;

use super::client::{Client, Session};

pub const PATIENCE: Duration = Duration::from_secs(60);

const SQLITE: &str = "engine = 'sqlite'\npath = '.'\nlimits.warm_time = '1ms'";
const HOME: &str = "schemas = { test = 'test.db', other = 'other.db' }\ncatalogs = { shop = '' }";
const SPARE: &str = "schemas = { test = 'spare.db', raw = 'raw.db' }\ncatalogs = { lake = '' }";

const PLUGINS: [&str; 3] = [
    r#"
    module = "token-auth"
    config.tokens = [
      { user = "analyst", token = "analyst-token" },
      { user = "capped", token = "capped-token" },
      { user = "strict", token = "strict-token" },
    ]
    "#,
    "module = 'table-coordinates'",
    r#"
    module = "result-limits"
    config.rules = [
      { user = "capped", max_rows = 100, on_exceed = "truncate" },
      { user = "strict", max_rows = 100 },
    ]
    "#,
];

static HOST: LazyLock<Host> = LazyLock::new(|| Host::new(Host::default_cache_folder()).unwrap());

pub struct Server {
    pub address: SocketAddr,
    pub gateway: Arc<Gateway>,
    pub frontend: Arc<Frontend>,
    pub draining: watch::Sender<bool>,
    pub runtime: Runtime,
    /// A name of its own gives the pool metrics of its own.
    home: String,
    _folder: TempDir,
}

impl Server {
    /// `settings` is the `[hive]` section.
    pub fn start(settings: &str) -> Self {
        Self::with_tls(settings, None)
    }

    pub fn with_tls(settings: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let folder = tempfile::tempdir().unwrap();
        for file in ["test.db", "other.db", "spare.db", "raw.db"] {
            std::fs::write(folder.path().join(file), "").unwrap();
        }
        let home = format!("home-{:x}", rand::random::<u64>());
        let pool = |rest| toml::from_str(&format!("{SQLITE}\n{rest}")).unwrap();
        let config = GatewayConfig {
            pools: [(home.clone(), pool(HOME)), ("spare".into(), pool(SPARE))].into(),
            plugins: PLUGINS.map(|it| toml::from_str(it).unwrap()).into(),
            ..GatewayConfig::default()
        };
        let generation = runtime.block_on(Generation::build(&config, folder.path(), &HOST, None));
        let gateway = Gateway::new(generation.unwrap_or_else(|error| panic!("{}", error.message)));

        let settings = toml::from_str(settings).unwrap();
        let state = State::new(&settings);
        let frontend =
            Arc::new(Frontend::new(gateway.clone(), home.clone(), &settings, tls, state));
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
        Self { address, gateway, frontend, draining, runtime, home, _folder: folder }
    }

    /// Over SASL, in the schema `test`.
    pub fn session(&self, user: &str) -> Session<'_> {
        Client::sasl(self, user).open(&[("use:database", "test")]).unwrap()
    }

    pub fn wait_for(&self, sessions: usize, busy_connections: i64) {
        let deadline = Instant::now() + PATIENCE;
        let counts = || (self.gateway.open_sessions(), self.busy_connections());
        while counts() != (sessions, busy_connections) {
            assert!(Instant::now() < deadline, "{:?}", counts());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn busy_connections(&self) -> i64 {
        let metrics = prometheus::TextEncoder.encode_to_string(&prometheus::gather()).unwrap();
        let count = |state| {
            let series =
                format!(r#"lakegate_pool_connections{{pool="{}",state="{state}"}} "#, self.home);
            metrics
                .lines()
                .find_map(|line| line.strip_prefix(&series))
                .unwrap()
                .parse::<i64>()
                .unwrap()
        };
        count("open") - count("idle")
    }
}
