use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use lakegate_model::{Event, Location, Outcome, Params, Result, Schema};
use lakegate_sql::Lexing;

use crate::decisions::{Case, Context};
use crate::execution::{Execution, Job, Mode};
use crate::judge::Judge;
use crate::local::Answerer;
use crate::reading::{Handler, Reader, Reading, parse_database};
use crate::record::Record;
use crate::registry::Registry;
use crate::running::Source;
use crate::schemas::Schemas;
use crate::{Generation, Running, Session};

/// A frontend's only way to an engine.
pub struct Gateway {
    generation: ArcSwap<Generation>,
    pub(crate) sessions: Registry,
    pub(crate) schemas: Schemas,
}

pub enum Request {
    /// One statement. More are an error.
    Query(Bytes),
    /// The first of any number of statements. [`Running::rest`] has the others, to be sent in turn,
    /// since each may change how the next is read.
    Script(Bytes),
    Execute(Arc<Statement>, Params),
    /// Changes to `schema` or `catalog.schema`.
    Use(String),
    /// The columns of a table in the current schema, with no rows.
    Describe(String),
}

pub struct Prepared {
    pub statement: Arc<Statement>,
    pub parameters: Arc<Schema>,
    pub columns: Arc<Schema>,
}

/// A prepared statement. It holds nothing on an engine, and is judged again at each execution.
pub struct Statement {
    reading: Reading,
    /// Its names and quotes keep the meaning that they had when it was prepared.
    location: Location,
    lexing: Lexing,
}

impl Gateway {
    pub fn new(generation: Generation) -> Arc<Self> {
        Arc::new(Self {
            generation: ArcSwap::from_pointee(generation),
            sessions: Registry::default(),
            schemas: Schemas::new(),
        })
    }

    pub fn generation(&self) -> Arc<Generation> {
        self.generation.load_full()
    }

    /// Running statements keep the generation that they began with. Each session's next meets this one.
    pub fn swap(&self, next: Generation) {
        self.generation.store(Arc::new(next));
        self.schemas.forget();
    }

    pub fn open_sessions(&self) -> usize {
        self.sessions.len()
    }

    /// Writes out the audit lines that are still in memory. Call it before the process exits.
    pub fn flush_audit(&self) {
        if let Some(audit) = &self.generation().audit {
            audit.flush();
        }
    }

    pub async fn run(&self, session: &Session, request: Request) -> Result<Running> {
        let generation = self.generation.load();
        let mut record = Record::begin(session, &generation);
        let mut rest = None;
        let started = async {
            let mut context = record.admit()?;
            let reader = reader(&generation, session, &context);
            let (reading, mode) = match request {
                Request::Query(text) => (reader.only(text)?, Mode::Query),
                Request::Script(text) => {
                    let reading;
                    (reading, rest) = reader.first(text)?;
                    (reading, Mode::Query)
                }
                Request::Execute(statement, params) => {
                    statement.restore(&mut context);
                    (statement.reading.clone(), Mode::Execute(params))
                }
                Request::Use(name) => {
                    (reader.use_of(parse_database(&generation, &name))?, Mode::Query)
                }
                Request::Describe(table) => (reader.columns_of(&table)?, Mode::Query),
            };
            self.start(&generation, &mut record, context, reading, mode).await
        };
        match started.await {
            Ok(source) => Ok(Running::new(source, record, rest)),
            Err(error) => Err(record.fail(error)),
        }
    }

    /// Judges a statement, and has the engine describe it.
    pub async fn prepare(&self, session: &Session, text: Bytes) -> Result<Prepared> {
        let generation = self.generation();
        let mut record = Record::begin(session, &generation).preparing();
        let started = async {
            let context = record.admit()?;
            // A copy, so that the statement does not keep the frontend's read buffer alive.
            let reading =
                reader(&generation, session, &context).only(Bytes::copy_from_slice(&text))?;
            let (location, lexing) = (context.location.clone(), context.lexing);
            let statement = Arc::new(Statement { reading: reading.clone(), location, lexing });
            let source =
                self.start(&generation, &mut record, context, reading, Mode::Prepare).await?;
            Ok((statement, source))
        };
        let (statement, source) = started.await.map_err(|error| record.fail(error))?;

        let mut running = Running::new(source, record, None);
        let (mut parameters, mut columns) = Default::default();
        while let Some(event) = running.next().await? {
            match event {
                Event::Parameters(schema) => parameters = schema,
                Event::Columns(schema) => columns = schema,
                _ => {}
            }
        }
        Ok(Prepared { statement, parameters, columns })
    }

    async fn start(
        &self,
        generation: &Generation,
        record: &mut Record,
        context: Arc<Context>,
        Reading { lexed, handler }: Reading,
        mode: Mode,
    ) -> Result<Source> {
        let nothing = || Source::local(vec![Event::End(Outcome::default())]);
        if matches!(handler, Handler::Nobody) {
            return Ok(nothing());
        }
        let session = Arc::clone(record.session());
        let case = Case { context: &context, client: &session.client, lexed: &lexed };
        let decided =
            Judge { generation, schemas: &self.schemas }.decide(case, &session.recent).await;
        record.describe(case, decided.as_ref().ok());
        let decision = decided?;
        let plan = Arc::clone(decision.plan.as_ref().map_err(Clone::clone)?);

        let answerer = Answerer { generation, session: &session, context: &context, plan: &plan };
        match handler {
            Handler::Engine => {
                let job = Job { session, context, plan, lexed, mode };
                Ok(Source::Engine(Execution::start(job, record.kills_seen())?))
            }
            Handler::Nobody => Ok(nothing()),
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

impl Statement {
    fn restore(&self, context: &mut Arc<Context>) {
        if context.location != self.location || context.lexing != self.lexing {
            let context = Arc::make_mut(context);
            context.location.clone_from(&self.location);
            context.lexing = self.lexing;
        }
    }
}

pub(crate) fn reader<'a>(
    generation: &'a Generation,
    session: &Session,
    context: &Context,
) -> Reader<'a> {
    Reader { generation, lexing: context.lexing, client_dialect: session.shared.dialect }
}
