//! The server's own metrics. Other crates put theirs in the same default registry.

use prometheus::{
    IntCounter, IntCounterVec, IntGauge, register_int_counter, register_int_counter_vec,
    register_int_gauge,
};

#[derive(Clone)]
pub struct Metrics {
    pub open_connections: IntGauge,
    pub refused_connections: IntCounter,
    pub applied_reloads: IntCounter,
    pub failed_reloads: IntCounter,
}

impl Metrics {
    pub fn register() -> prometheus::Result<Self> {
        let reloads: IntCounterVec =
            register_int_counter_vec!("lakegate_reloads_total", "Reloads tried", &["outcome"])?;
        Ok(Self {
            open_connections: register_int_gauge!(
                "lakegate_client_connections",
                "Client connections that are open"
            )?,
            refused_connections: register_int_counter!(
                "lakegate_client_connections_refused_total",
                "Client connections refused at server.max_connections"
            )?,
            applied_reloads: reloads.get_metric_with_label_values(&["applied"])?,
            failed_reloads: reloads.get_metric_with_label_values(&["failed"])?,
        })
    }
}
