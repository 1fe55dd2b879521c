use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arc_swap::ArcSwap;
use bytes::Bytes;
use futures_util::FutureExt;
use lakegate_cluster::{Family, Peers};
use lakegate_model::{Column, DataType, Event, Params, Result, Settings};
use lakegate_sql::{Class, Indirect, Lexed};
use tokio::sync::watch;

use crate::admission::Admission;
use crate::decisions::{Case, Context};
use crate::diagnostics::GENERAL_CODE;
use crate::execution::{Execution, Job, Mode};
use crate::housekeeping::foreign_listing;
use crate::idle::IdleLimit;
use crate::judge::Judge;
use crate::listings::Screen;
use crate::local::{Answerer, done, is_unasked_use, warned};
use crate::named::{describe_input, describe_output};
use crate::plan::Plan;
use crate::plan_only;
use crate::prepared::{Prepared, Statement};
use crate::reading::{Handler, Reader, Reading, parse_database};
use crate::record::Record;
use crate::registry::Registry;
use crate::running::Source;
use crate::schemas::Schemas;
use crate::session::Shared;
use crate::throttle::Throttle;
use crate::ticket::Relayed;
use crate::transactions::{self, lacks_autocommit};
use crate::{EngineStatus, Generation, QueueStatus, Running, Session};

/// A frontend's only way to an engine.
pub struct Gateway {
    generation: ArcSwap<Generation>,
    peers: Peers,
    pub(crate) admission: Arc<Admission>,
    pub(crate) sessions: Registry,
    pub(crate) idle_limit: watch::Sender<Option<IdleLimit>>,
    pub(crate) schemas: Schemas,
    pub(crate) relayed: Relayed,
    pub(crate) throttle: Throttle,
    pub(crate) strangers: Arc<AtomicUsize>,
}

pub enum Request {
    /// One statement. More are an error.
    Query(Bytes),
    /// Likewise, with a Hive client's settings for it alone. They are judged as `SET` would be.
    Overlaid(Bytes, Settings),
    /// The first of any number of statements. [`Running::rest`] has the others, to be sent in turn,
    /// since each may change how the next is read.
    Script(Bytes),
    Execute(Arc<Statement>, Params),
    /// Changes to `schema` or `catalog.schema`.
    Use(String),
    /// The columns of a table in the current schema, with no rows.
    Describe(String),
}

impl Gateway {
    pub fn new(generation: Generation) -> Arc<Self> {
        Self::in_family(generation, Family::found())
    }

    /// For a process that may have succeeded others, whose tickets it must go on with.
    pub fn in_family(mut generation: Generation, family: Family) -> Arc<Self> {
        // A series that first appeared with a failure would give an alert nothing to compare with.
        crate::metrics::get();
        if generation.membership.is_none() {
            generation.sealer = family.sealer();
        }
        let peers = Peers::new(family);
        peers.configure(generation.membership.clone());
        let admission = Admission::new();
        admission.configure(&generation.admission, generation.redis.as_ref());
        let gateway = Arc::new(Self {
            admission,
            peers,
            generation: ArcSwap::from_pointee(generation),
            sessions: Registry::default(),
            idle_limit: watch::Sender::new(None),
            schemas: Schemas::new(),
            relayed: Relayed::new(),
            throttle: Throttle::new(),
            strangers: Arc::default(),
        });
        gateway.serve_kills();
        gateway
    }

    pub fn generation(&self) -> Arc<Generation> {
        self.generation.load_full()
    }

    pub fn peers(&self) -> &Peers {
        &self.peers
    }

    /// Running statements keep the generation that they began with. Each session's next meets this one.
    pub fn swap(&self, next: Generation) {
        self.peers.configure(next.membership.clone());
        self.admission.configure(&next.admission, next.redis.as_ref());
        next.succeed(&self.generation.load());
        self.generation.store(Arc::new(next));
        self.schemas.forget();
    }

    /// Keeps the queues moving, manages the engines and ends idle sessions. A gateway that serves
    /// must spawn this.
    pub async fn supervise(self: Arc<Self>) {
        tokio::join!(
            self.admission.attend(&self.peers),
            crate::manager::supervise(&self),
            self.sweep_idle_sessions()
        );
    }

    pub fn queues(&self) -> Vec<QueueStatus> {
        self.admission.status()
    }

    pub fn managed_engines(&self) -> Vec<EngineStatus> {
        self.generation().engines().map(|engine| engine.status()).collect()
    }

    pub fn open_sessions(&self) -> usize {
        self.sessions.len()
    }

    /// Writes out the audit lines that are still in memory. Call it before the process exits.
    pub fn flush_audit(&self) {
        if let Some(log) = &self.generation().audit_log {
            log.flush();
        }
    }

    pub async fn run(&self, session: &Session, request: Request) -> Result<Running> {
        let generation = self.generation.load();
        self.run_recorded(&generation, Record::begin(&session.shared, &generation), request).await
    }

    #[expect(clippy::manual_async_fn, reason = "an idle connection would hold each argument twice")]
    pub(crate) fn run_recorded(
        &self,
        generation: &Generation,
        mut record: Record,
        request: Request,
    ) -> impl Future<Output = Result<Running>> {
        async move {
            let mut rest = None;
            let started = async {
                let mut context = record.admit(generation).await?;
                let reader = reader(generation, record.session(), &context);
                // Listing a table's columns is no statement of the client's.
                let mut is_plan_only =
                    record.session().is_plan_only() && !matches!(request, Request::Describe(_));
                let (reading, mode) = match request {
                    Request::Query(text) => (reader.only(text).await?, Mode::Query),
                    Request::Overlaid(text, mut overlay) => {
                        is_plan_only |= plan_only::take_from(&mut overlay)?;
                        let judged =
                            self.judge_overlay(generation, record.session(), overlay).boxed();
                        (reader.only(text).await?, Mode::Overlaid(judged.await?))
                    }
                    Request::Script(text) => {
                        let reading;
                        (reading, rest) = reader.first(text).await?;
                        (reading, Mode::Query)
                    }
                    Request::Execute(statement, params) => {
                        statement.restore(&mut context);
                        let reading = match statement.template.clone() {
                            Some(text) => {
                                let reader = Reader { lexing: context.lexing, ..reader };
                                Box::pin(reader.only(text)).await?
                            }
                            None => statement.reading.clone(),
                        };
                        (reading, Mode::Execute(params))
                    }
                    Request::Use(name) => (
                        reader.use_of(parse_database(generation, &context.identity, &name))?,
                        Mode::Query,
                    ),
                    Request::Describe(table) => {
                        let screen = Screen { generation, session: record.session() };
                        let shown = Box::pin(screen.some_columns(&context, &table)).await?;
                        (reader.columns_of(&table, shown)?, Mode::Query)
                    }
                };
                if let Handler::Named(statement) = reading.handler {
                    let answer = self.answer_named(
                        generation,
                        &mut record,
                        &context,
                        &reading.lexed,
                        *statement,
                    );
                    return Box::pin(answer).await;
                }
                let is_unasked = is_unasked_use(&record, &reading);
                match self
                    .start(generation, &mut record, context, reading, mode, is_plan_only)
                    .await
                {
                    Err(error) if is_unasked => {
                        record.forgive(&error);
                        Ok(Source::local(warned(GENERAL_CODE, error.message)))
                    }
                    started => started,
                }
            };
            match started.await {
                Ok(source) => Ok(Running::new(source, record, rest)),
                Err(error) => Err(record.fail(error)),
            }
        }
    }

    /// Judges a statement, and has the engine describe it.
    pub async fn prepare(&self, session: &Session, text: Bytes) -> Result<Prepared> {
        self.describe(&self.generation(), &session.shared, text).await
    }

    async fn describe(
        &self,
        generation: &Generation,
        session: &Arc<Shared>,
        text: Bytes,
    ) -> Result<Prepared> {
        let mut record = Record::begin(session, generation).preparing();
        let started = async {
            let context = record.admit(generation).await?;
            // A copy, so that the statement does not keep the frontend's read buffer alive.
            let text = Bytes::copy_from_slice(&text);
            let reader = reader(generation, session, &context);
            let template = reader.preprocesses(&text).then(|| text.clone());
            let reading = reader.only(text).await?;
            let statement = Arc::new(Statement::new(reading.clone(), template, &context));
            let source =
                self.start(generation, &mut record, context, reading, Mode::Prepare, false).await?;
            Ok((statement, source))
        };
        let (statement, source) = started.await.map_err(|error| record.fail(error))?;

        let mut running = Running::new(source, record, None);
        let (mut parameters, mut columns) = (None, Arc::default());
        while let Some(event) = running.next().await? {
            match event {
                Event::Parameters(schema) => parameters = Some(schema),
                Event::Columns(schema) => columns = schema,
                _ => {}
            }
        }
        let parameters = parameters.unwrap_or_else(|| {
            let count = lakegate_sql::parameter_count(&statement.reading.lexed);
            Arc::new(std::iter::repeat_n(Column::new("?", DataType::TEXT), count).collect())
        });
        Ok(Prepared { statement, parameters, columns })
    }

    async fn answer_named(
        &self,
        generation: &Generation,
        record: &mut Record,
        context: &Context,
        lexed: &Lexed,
        statement: Indirect,
    ) -> Result<Source> {
        let session = Arc::clone(record.session());
        record.describe(context, lexed, None);
        let reader = reader(generation, &session, context);
        Ok(Source::local(match statement {
            Indirect::DescribeInput(name) => {
                let text = reader.prepared(&name)?;
                describe_input(&self.describe(generation, &session, text).await?.parameters)
            }
            Indirect::DescribeOutput(name) => {
                let text = reader.prepared(&name)?;
                describe_output(&self.describe(generation, &session, text).await?.columns)
            }
            statement => reader.keep_prepared(statement).await?,
        }))
    }

    /// The plan for a statement that the chain allows.
    pub(crate) async fn judge(
        &self,
        generation: &Generation,
        record: &mut Record,
        context: &Arc<Context>,
        lexed: &Lexed,
    ) -> Result<Arc<Plan>> {
        let session = record.session();
        let case = Case { context, client: &session.client, lexed };
        let decided =
            Judge { generation, schemas: &self.schemas }.decide(case, &session.recent).await;
        record.describe(context, lexed, decided.as_ref().ok());
        decided?.plan.clone()
    }

    #[expect(clippy::manual_async_fn, reason = "as for `run_recorded`")]
    fn start(
        &self,
        generation: &Generation,
        record: &mut Record,
        context: Arc<Context>,
        Reading { mut lexed, mut handler }: Reading,
        mut mode: Mode,
        is_plan_only: bool,
    ) -> impl Future<Output = Result<Source>> {
        async move {
            let nothing = || Source::local(done());
            if matches!(handler, Handler::Nobody | Handler::Named(_)) {
                return Ok(nothing());
            }
            let session = Arc::clone(record.session());
            let mut plan = self.judge(generation, record, &context, &lexed).await?;
            if let (Handler::Engine, Mode::Execute(params), true) =
                (&handler, &mode, plan.binds_parameters)
            {
                // A value may matter to the judgement, so it is the bound text that is judged.
                lexed = reader(generation, &session, &context).bind(&lexed, params)?;
                plan = Box::pin(self.judge(generation, record, &context, &lexed)).await?;
                mode = Mode::Query;
            }
            if plan.analysis.class == Class::Metadata
                && matches!(handler, Handler::Engine)
                && let Some(chore) = foreign_listing(&session, &context, &plan, &lexed)
            {
                handler = Handler::Housekeeping(Box::new(chore));
            }
            if plan.is_listing && matches!(handler, Handler::Engine) {
                let screen = Screen { generation, session: &session };
                plan = Box::pin(screen.plan(&context, &lexed, &plan)).await?;
            }

            if is_plan_only && !plan_only::runs_anyway(&session, &handler, &lexed, &plan.analysis) {
                let job = Job { session, id: record.id(), context, plan, lexed: Some(lexed), mode };
                return Box::pin(plan_only::check(record, job)).await.map(Source::local);
            }

            let answerer =
                Answerer { generation, session: &session, context: &context, plan: &plan };
            match handler {
                Handler::Engine => {
                    if plan.analysis.class == Class::Session
                        && lacks_autocommit(context.lexing.dialect)
                    {
                        // These engines cannot prepare such a statement, and it has no columns.
                        if matches!(mode, Mode::Prepare) {
                            return Ok(nothing());
                        }
                        let (dialect, kind) = (context.lexing.dialect, plan.analysis.kind);
                        if let Some(events) = transactions::answer(&session, dialect, kind)? {
                            return Ok(Source::local(events));
                        }
                    }
                    if let Some(targets) = &plan.targets
                        && !matches!(mode, Mode::Prepare)
                    {
                        record.announce(generation, targets).boxed().await?;
                    }
                    let job =
                        Job { session, id: record.id(), context, plan, lexed: Some(lexed), mode };
                    let mut execution = Execution::start(job)?;
                    if execution.is_undecided() {
                        execution = Box::pin(execution.decided()).await?;
                    }
                    Ok(Source::Engine(execution))
                }
                Handler::Nobody | Handler::Named(_) => Ok(nothing()),
                _ if matches!(mode, Mode::Prepare) => Ok(nothing()),
                Handler::Local(local) => {
                    let keeps_diagnostics = crate::local::reads_diagnostics(&local);
                    let events = Box::pin(answerer.answer(*local)).await?;
                    if keeps_diagnostics {
                        record.keep_diagnostics();
                    }
                    Ok(Source::local(events))
                }
                Handler::Housekeeping(chore) => {
                    Ok(Source::local(Box::pin(answerer.keep_house(*chore)).await?))
                }
            }
        }
    }
}

pub(crate) fn reader<'a>(
    generation: &'a Generation,
    session: &'a Shared,
    context: &Context,
) -> Reader<'a> {
    Reader { generation, session, lexing: context.lexing }
}
