use std::sync::LazyLock;

use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec};
use prometheus::{register_int_counter_vec, register_int_gauge_vec};

/// One pool's series. Pools of the same name share them, so they outlive a reload.
pub struct Metrics {
    pub open: IntGauge,
    pub idle: IntGauge,
    pub pinned: IntGauge,
    pub waiting: IntGauge,
    pub connects: IntCounter,
    pub connect_failures: IntCounter,
    pub reset_failures: IntCounter,
    pub wait_timeouts: IntCounter,
    pub sessions_lost: IntCounter,
}

impl Metrics {
    pub fn new(pool: &str) -> Self {
        let connections = |state| CONNECTIONS.with_label_values(&[pool, state]);
        let events = |event| EVENTS.with_label_values(&[pool, event]);
        Self {
            open: connections("open"),
            idle: connections("idle"),
            pinned: connections("pinned"),
            waiting: connections("awaited"),
            connects: events("connect"),
            connect_failures: events("connect_failure"),
            reset_failures: events("reset_failure"),
            wait_timeouts: events("wait_timeout"),
            sessions_lost: events("session_lost"),
        }
    }
}

#[expect(clippy::expect_used, reason = "the name and labels are constants")]
static CONNECTIONS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let help = "Backend connections that are open, idle or pinned among those, or awaited";
    register_int_gauge_vec!("lakegate_pool_connections", help, &["pool", "state"])
        .expect("a valid metric")
});

#[expect(clippy::expect_used, reason = "the name and labels are constants")]
static EVENTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Connects and failures of backend connections";
    register_int_counter_vec!("lakegate_pool_events_total", help, &["pool", "event"])
        .expect("a valid metric")
});

/// Adds one to a gauge while it lives.
pub struct Counted(IntGauge);

impl Counted {
    pub fn new(gauge: &IntGauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
