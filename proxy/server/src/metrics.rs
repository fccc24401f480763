//! Every Prometheus metric. No label takes a value that a caller can vary without bound.

use std::time::Duration;

use outwarden_rules::Channel;
use outwarden_rules::alert::Lane;
use prometheus::core::Collector;
use prometheus::{
    HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder,
};

pub(crate) struct Metrics {
    registry: Registry,
    decisions: IntCounterVec,
    outcomes: IntCounterVec,
    failures: IntCounterVec,
    tunnels: IntCounterVec,
    inbound: IntCounterVec,
    inbound_delay: HistogramVec,
    sockets: IntCounterVec,
    claims: IntCounterVec,
    alerts: IntCounterVec,
    reloads: IntCounterVec,
    rules_valid: IntGauge,
    pub(crate) handshake_failures: IntCounter,
    pub(crate) audit_failures: IntCounter,
    pub(crate) records: IntGauge,
    pub(crate) pending_approvals: IntGauge,
    pub(crate) halts: IntGauge,
    pub(crate) journal_failing: IntGauge,
    pub(crate) store_lost: IntGauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let registry = Registry::new();
        let counter = |name, help| register(&registry, IntCounter::new(name, help));
        let gauge = |name, help| register(&registry, IntGauge::new(name, help));
        let counters = |name, labels: &[&str], help| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let metrics = Self {
            decisions: counters(
                "outwarden_decisions_total",
                &["agent", "upstream", "rule", "action"],
                "Findings on messages and tool calls. One with no finding counts as rule none.",
            ),
            outcomes: counters(
                "outwarden_outcomes_total",
                &["agent", "upstream", "kind", "outcome"],
                "How messages and tool calls ended.",
            ),
            failures: counters(
                "outwarden_failures_total",
                &["upstream", "cause"],
                "Requests that could not be served, for a cause other than a rule.",
            ),
            tunnels: counters(
                "outwarden_tunnels_total",
                &["kind"],
                "Tunnels opened, intercepted or blind.",
            ),
            inbound: counters(
                "outwarden_inbound_total",
                &["channel", "kind"],
                "Inbound messages, by what they were taken for.",
            ),
            inbound_delay: register(
                &registry,
                HistogramVec::new(
                    HistogramOpts::new(
                        "outwarden_inbound_delay_seconds",
                        "From when a message was written to when an agent was handed it.",
                    )
                    .buckets(vec![1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0]),
                    &["agent"],
                ),
            ),
            sockets: counters(
                "outwarden_inbound_streams_total",
                &["channel", "state"],
                "Sockets and polls that carry inbound messages, read or unread.",
            ),
            claims: counters("outwarden_claims_total", &["result"], "Answers to claims."),
            alerts: counters(
                "outwarden_alerts_total",
                &["kind", "result"],
                "Alerts for the operator: sent, failed or suppressed.",
            ),
            journal_failing: gauge(
                "outwarden_journal_failing",
                "1 while the journal cannot be written, so that a restart would forget locks.",
            ),
            store_lost: gauge(
                "outwarden_store_lost",
                "1 while the shared store cannot be reached.",
            ),
            reloads: counters(
                "outwarden_rules_reloads_total",
                &["result"],
                "Reloads of the rule file.",
            ),
            rules_valid: gauge(
                "outwarden_rules_last_reload_successful",
                "0 while the rule file is broken and older rules are in force.",
            ),
            handshake_failures: counter(
                "outwarden_tls_handshake_failures_total",
                "Intercepted tunnels whose caller did not complete TLS.",
            ),
            audit_failures: counter(
                "outwarden_audit_failures_total",
                "Audit records that could not be written.",
            ),
            pending_approvals: gauge(
                "outwarden_pending_approvals",
                "Messages and tool calls that wait for the operator.",
            ),
            halts: gauge("outwarden_halts", "Halts in force."),
            records: gauge("outwarden_store_records", "Locks and other records in the store."),
            registry,
        };
        metrics.rules_valid.set(1);
        // From zero, so that the first failure shows as an increase.
        for result in ["ok", "error"] {
            metrics.reloads.with_label_values(&[result]);
        }
        for lane in Lane::ALL {
            metrics.alerts.with_label_values(&[lane.name(), "failed"]);
        }
        metrics
    }

    pub(crate) fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }

    pub(crate) fn decided(&self, agent: &str, upstream: &str, rule: &str, action: &str) {
        self.decisions.with_label_values(&[agent, upstream, rule, action]).inc();
    }

    pub(crate) fn ended(&self, agent: &str, upstream: &str, kind: &str, outcome: &str) {
        self.outcomes.with_label_values(&[agent, upstream, kind, outcome]).inc();
    }

    pub(crate) fn failed(&self, upstream: &str, cause: &str) {
        self.failures.with_label_values(&[upstream, cause]).inc();
    }

    pub(crate) fn tunnel_opened(&self, intercepted: bool) {
        self.tunnels.with_label_values(&[if intercepted { "intercepted" } else { "blind" }]).inc();
    }

    pub(crate) fn inbound_message(&self, channel: Channel, kind: &str) {
        self.inbound.with_label_values(&[channel.name(), kind]).inc();
    }

    pub(crate) fn inbound_delay(&self, agent: &str, delay: Duration) {
        self.inbound_delay.with_label_values(&[agent]).observe(delay.as_secs_f64());
    }

    pub(crate) fn inbound_stream(&self, channel: Channel, read: bool) {
        self.sockets
            .with_label_values(&[channel.name(), if read { "read" } else { "unread" }])
            .inc();
    }

    pub(crate) fn alerted(&self, lane: Lane, result: &str) {
        self.alerts.with_label_values(&[lane.name(), result]).inc();
    }

    pub(crate) fn claimed(&self, result: &str) {
        self.claims.with_label_values(&[result]).inc();
    }

    pub(crate) fn reloaded(&self, ok: bool) {
        self.reloads.with_label_values(&[if ok { "ok" } else { "error" }]).inc();
        self.rules_valid.set(ok.into());
    }
}

fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let metric = metric.expect("the names are valid constants");
    registry.register(Box::new(metric.clone())).expect("the names are distinct");
    metric
}
