//! An engine that behaves as Hive and Trino do: a statement is queued, logs as it starts, and is
//! fetched a page at a time, each after a delay. Some pages are empty.

use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use lakegate_engines::{BoxFuture, Condition, Connection, Driver, Pool, PoolLimits, Profile};
use lakegate_model::*;
use lakegate_sql::Lexing;
use parking_lot::{Mutex, MutexGuard};
use tokio::time::Sleep;

pub const PAGE_ROWS: usize = 10;

#[derive(Clone, Default)]
pub struct PagingEngine(Arc<Mutex<Ledger>>);

/// How the engine is to behave, and what it has been asked.
#[derive(Default)]
pub struct Ledger {
    pub pages: usize,
    pub fault: Option<Fault>,
    pub statements: Vec<String>,
    pub pages_fetched: usize,
    pub cancels: usize,
    pub lookups: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    RefusesConnections,
    StaysQueued,
    HangsAfterFirstPage,
    DiesAfterFirstPage,
}

impl PagingEngine {
    pub fn with_pages(pages: usize) -> Self {
        Self(Arc::new(Mutex::new(Ledger { pages, ..Ledger::default() })))
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock()
    }

    /// A pool that knows the engine's catalog `hive` as `lake`.
    pub fn pool(&self, name: &str) -> Arc<Pool> {
        let catalogs = BTreeMap::from([("lake".into(), "hive".into())]);
        Pool::with_driver(name, catalogs, vec![name.into()], PoolLimits::default(), self.clone())
    }
}

impl Driver for PagingEngine {
    fn dialect(&self) -> Dialect {
        Dialect::Trino
    }

    fn connect<'a>(
        &'a self,
        _: &'a str,
        _: &'a SessionState,
    ) -> BoxFuture<'a, Result<Box<dyn Connection>>> {
        Box::pin(async {
            if self.ledger().fault == Some(Fault::RefusesConnections) {
                return Err(Error::new(ErrorKind::Unavailable, "connection refused"));
            }
            let delay = Box::pin(tokio::time::sleep(Duration::ZERO));
            Ok(Box::new(Query { engine: self.clone(), steps: VecDeque::new(), delay }) as _)
        })
    }
}

struct Query {
    engine: PagingEngine,
    steps: VecDeque<Step>,
    delay: Pin<Box<Sleep>>,
}

enum Step {
    Tell(Result<Event>),
    Fetch(usize),
    Hang,
}

impl Connection for Query {
    fn profile(&self) -> Arc<Profile> {
        let lexing = Lexing::new(Dialect::Trino);
        Arc::new(Profile { version: "434".into(), lexing, settings: Settings::new() })
    }

    fn start(&mut self, _: &Arc<SessionState>, work: &Work) {
        let mut ledger = self.engine.ledger();
        let tell = |event| Step::Tell(Ok(event));
        let end = tell(Event::End(Outcome::default()));
        let (Work::Query(sql) | Work::Prepare(sql) | Work::Execute(sql, _)) = work else {
            ledger.lookups += 1;
            self.steps = describe().into_iter().map(tell).chain([end]).collect();
            return;
        };
        ledger.statements.push(String::from_utf8(sql.text.to_vec()).unwrap());

        let progress = |stage| tell(Event::Progress(Progress { stage, ..Progress::default() }));
        self.steps = VecDeque::from([
            progress(Stage::Queued),
            tell(Event::Log("stage 0 started".into())),
            progress(Stage::Running),
            tell(Event::Columns(Arc::new(
                [Column::new("id", DataType::BigInt)].into_iter().collect(),
            ))),
        ]);
        let first_page = self.steps.len();
        self.steps.extend((0..ledger.pages).map(Step::Fetch).chain([end]));
        match ledger.fault {
            Some(Fault::StaysQueued) => self.steps.insert(1, Step::Hang),
            Some(Fault::HangsAfterFirstPage) => self.steps.insert(first_page + 1, Step::Hang),
            Some(Fault::DiesAfterFirstPage) => {
                let lost = Error::new(ErrorKind::EngineLost, "the coordinator went away");
                self.steps.insert(first_page + 1, Step::Tell(Err(lost)));
            }
            Some(Fault::RefusesConnections) | None => {}
        }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<Event>> {
        match self.steps.front() {
            Some(Step::Hang) => return Poll::Pending,
            _ => ready!(self.delay.as_mut().poll(cx)),
        }
        self.delay.as_mut().reset(tokio::time::Instant::now() + Duration::from_millis(1));
        Poll::Ready(match self.steps.pop_front() {
            Some(Step::Tell(event)) => event,
            Some(Step::Fetch(page)) => {
                self.engine.ledger().pages_fetched += 1;
                self.steps
                    .push_front(Step::Tell(Ok(Event::Rows(lakegate_wire::values::encode(&[])))));
                let ids = page * PAGE_ROWS..(page + 1) * PAGE_ROWS;
                let rows: Vec<_> = ids.map(|id| vec![Value::Integer(id as i64)]).collect();
                Ok(Event::Rows(lakegate_wire::values::encode(&rows)))
            }
            Some(Step::Hang) | None => panic!("polled after the end"),
        })
    }

    fn cancel(&mut self) {
        self.engine.ledger().cancels += 1;
        let cancelled = Error::from_engine(3, SqlState::GENERAL, "Query was canceled");
        self.steps = VecDeque::from([Step::Tell(Err(cancelled))]);
    }

    fn condition(&mut self) -> Condition {
        Condition::Replaceable
    }

    fn reset(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// Every table has the columns of `emp`.
fn describe() -> [Event; 2] {
    let labels = ["column", "type", "nullable", "default"];
    let column = |name: &str| vec![name.into(), "varchar".into(), "YES".into(), Value::Null];
    [
        Event::Columns(Arc::new(
            labels.map(|label| Column::new(label, DataType::TEXT)).into_iter().collect(),
        )),
        Event::Rows(lakegate_wire::values::encode(&["id", "name", "ssn", "region"].map(column))),
    ]
}
