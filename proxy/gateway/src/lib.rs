//! The one pipeline that every statement takes. Internal: no stability promise.
//!
//! ```text
//! request ─► reading ─► judge ─► plan ─► admission ─► execution ─► driver
//! events  ◄─ running (diagnostics, audit) ◄─ meter ◄─────────────────┘
//! ```
//!
//! Nothing here knows a client's wire format or an engine's.

mod activity;
mod admission;
mod attempt;
mod audit;
mod browse;
mod catalogs;
mod config;
mod costs;
mod decisions;
mod derived;
mod diagnostics;
mod errors;
mod execution;
mod explain;
mod freshness;
mod gateway;
mod generation;
mod handles;
mod housekeeping;
mod idle;
mod judge;
mod keys;
mod kill;
mod like;
mod listings;
mod local;
mod login;
mod manager;
mod meter;
mod metrics;
mod named;
mod offer;
mod owner;
mod parked;
mod partitions;
mod plan;
mod plan_only;
mod prepared;
mod preprocessing;
mod privileges;
mod proof;
mod reading;
mod record;
mod registry;
mod replay;
mod running;
mod schemas;
mod session;
mod settings;
mod shadow;
mod startup;
mod state;
mod store;
mod stored_functions;
mod strangers;
mod throttle;
mod ticket;
mod traces;
mod transactions;
mod workspaces;

pub use activity::{Activity, Sender, Stage};
pub use admission::{AdmissionConfig, QueueStatus, Scope};
pub use attempt::Attempt;
pub use audit::AuditConfig;
pub use browse::{Browse, Listed, ListedColumn};
pub use config::{ConfigError, GatewayConfig, LimitsConfig, Place};
pub use explain::Explanation;
pub use freshness::{BUILD_MARK, Journal, Rebuild};
pub use gateway::{Gateway, Request};
pub use generation::Generation;
pub use handles::Handles;
pub use keys::{Key, Reference};
pub use lakegate_cluster::{ClusterConfig, Mark};
pub use lakegate_engines::Profile;
pub use lakegate_host::{ShadowEffect, Step};
pub use lakegate_sql::KYUUBI_LANGUAGE;
pub use lakegate_wire::TraceParent;
pub use login::{Database, Opening};
pub use manager::{EngineConfig, EngineState, EngineStatus};
pub use metrics::Traffic;
pub use owner::Caller;
pub use parked::{Parked, Taken, View};
pub use plan_only::PLAN_ONLY;
pub use prepared::{Prepared, Statement};
pub use privileges::PrivilegeGrant;
pub use replay::{Change, ChangeKind, ColumnLists, ColumnSource, LogReader, Recorded, Replay};
pub use running::Running;
pub use session::Session;
pub use settings::{SettingRules, SettingsConfig};
pub use state::{Choices, SessionSnapshot, Status};
pub use store::SharedStore;
pub use strangers::Stranger;
pub use throttle::FailedLoginsConfig;
pub use traces::TracesConfig;
pub use workspaces::WorkspaceConfig;
