//! The command phase of one session.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{BufMut, Bytes};
use futures_util::future::poll_immediate;
use lakegate_gateway::{Gateway, Request, Running, Session};
use lakegate_model::{Encoding, Error, ErrorKind, Event, Transaction};
use lakegate_wire::mysql::{Capabilities, Command, Execute, OkPacket, Status, write_field_list};
use tokio::time::{Sleep, sleep};

use super::cursor::Cursor;
use super::errors::Refusal;
use super::link::Link;
use super::reply::{Reply, status};
use super::statements::Statements;
use super::turns::Turn;
use super::{Frontend, STARTED};
use crate::socket::{Drain, Limit, Stop};

/// Output is gathered up to this size, or until the engine pauses.
const GATHER_SIZE: usize = 64 * 1024;
/// Where neither socket ever blocks, a result gives way to other connections after this much.
const TURN_SIZE: usize = 256 * 1024;

pub(super) struct Connection<'a> {
    gateway: &'a Gateway,
    link: &'a mut Link,
    session: &'a Session,
    /// `COM_SET_OPTION` changes `CLIENT_MULTI_STATEMENTS` here.
    capabilities: Capabilities,
    limit: Limit,
    read_timeout: Duration,
    statements: Statements,
    turn: Turn,
}

/// Why a command did not succeed.
enum Failure {
    /// The client is told, and may go on.
    Refused(Error),
    Stop(Stop),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind {
            ErrorKind::SessionLost | ErrorKind::Unauthenticated => Self::Stop(error.into()),
            _ => Self::Refused(error),
        }
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl<'a> Connection<'a> {
    pub fn new(
        frontend: &'a Frontend,
        link: &'a mut Link,
        session: &'a Session,
        capabilities: Capabilities,
    ) -> Self {
        let limit = Limit(frontend.config.max_packet, "mysql.max_packet");
        let text_limit = Limit(frontend.config.max_prepared_text, "mysql.max_prepared_text");
        let statements =
            Statements::new(frontend.config.max_prepared_statements, limit, text_limit);
        let (gateway, read_timeout) = (&frontend.gateway, frontend.config.read_timeout);
        let turn = Turn::default();
        Self { gateway, link, session, capabilities, limit, read_timeout, statements, turn }
    }

    /// Answers commands until the connection ends, or `COM_CHANGE_USER` comes, whose body it returns.
    pub async fn serve(&mut self, drain: &mut Drain) -> Result<Bytes, Stop> {
        loop {
            let payload = self.next_packet(drain).await?;
            let is_answered = Command::is_answered(&payload);
            let answered = match Command::read(payload, self.capabilities) {
                Ok(Command::ChangeUser(body)) => return Ok(body),
                Ok(command) => self.answer(command).await,
                Err(cause) if is_answered => Err(Failure::Refused(cause.into())),
                Err(cause) => Err(Failure::Stop(Error::from(cause).into())),
            };
            match answered {
                Ok(()) => {}
                Err(Failure::Refused(error)) => self.link.put_error(&error),
                Err(Failure::Stop(stop)) => return Err(stop),
            }
            self.turn.give_way().await;
            self.send(&[], None).await?;
        }
    }

    async fn next_packet(&mut self, drain: &mut Drain) -> Result<Bytes, Stop> {
        self.link.rest();
        // Only a command that comes in parts pays for a timer.
        let mut deadline = None;
        loop {
            let packet = poll_fn(|cx| self.poll_packet(cx, drain, &mut deadline));
            if let Some(packet) = poll_immediate(packet).await {
                return packet;
            }
            self.turn.wake_in_next().await;
            self.session.prefetch_for_statement();
        }
    }

    fn poll_packet(
        &mut self,
        cx: &mut Context<'_>,
        drain: &mut Drain,
        deadline: &mut Option<Pin<Box<Sleep>>>,
    ) -> Poll<Result<Bytes, Stop>> {
        if self.session.poll_killed(cx).is_ready() {
            return Poll::Ready(Err(self.killed()));
        }
        let packet = self.link.poll_packet(cx, self.limit);
        if packet.is_pending() && self.link.has_input() {
            let limit = self.read_timeout;
            ready!(deadline.get_or_insert_with(|| Box::pin(sleep(limit))).as_mut().poll(cx));
            let message = format!("the command took over `mysql.read_timeout`, {limit:?}");
            return Poll::Ready(Err(self.link.give_up(message)));
        }
        let is_drained = packet.is_pending()
            && drain.poll(cx).is_ready()
            && self.session.status().transaction == Transaction::None;
        if is_drained { Poll::Ready(Err(Stop::Done)) } else { packet }
    }

    #[cold]
    fn killed(&mut self) -> Stop {
        if !self.session.has_idled_out() {
            return Stop::Done;
        }
        // The client will read this as the reply to its next command.
        self.link.sequence = 1;
        let message = "the connection was idle for over `mysql.session_idle_timeout`";
        Refusal::IDLE_TIMEOUT.because(message).into()
    }

    async fn answer(&mut self, command: Command) -> Result<(), Failure> {
        let multi_statements = Capabilities::CLIENT_MULTI_STATEMENTS;
        let stays_misled = self.link.may_misescape
            && matches!(&command, Command::Query(text) if text.starts_with(b"SET NAMES "));
        let request = match command {
            Command::Query(text) if self.link.may_misescape && text.contains(&b'\\') => {
                let message = "a backslash is ambiguous, because this session's pool \
                    reads it otherwise than the greeting said; send `SET autocommit = 1` first, \
                    or use a prepared statement";
                return Err(Error::new(ErrorKind::Unreadable, message).into());
            }
            Command::Query(text) if self.capabilities.contains(multi_statements) => {
                Request::Script(text)
            }
            Command::Query(text) => Request::Query(text),
            Command::StmtExecute(execute) if self.may_open_cursor(&execute) => {
                return Box::pin(self.execute_for_cursor(execute)).await;
            }
            Command::StmtExecute(execute) => self.statements.bind(&execute, self.capabilities)?,
            Command::InitDb(name) => Request::Use(name),
            Command::ProcessKill(id) => Request::Query(format!("KILL CONNECTION {id}").into()),
            Command::StmtPrepare(text) => return Box::pin(self.prepare(text)).await,
            Command::FieldList { table, wildcard } => {
                return Box::pin(self.list_fields(table, &wildcard)).await;
            }
            command => return self.answer_at_once(command),
        };
        let encoding = match request {
            Request::Execute(..) => Encoding::MysqlBinary,
            _ => Encoding::MysqlText,
        };
        let mut next = Some(request);
        while let Some(request) = next {
            let (gateway, session) = (self.gateway, self.session);
            let mut running = self.attend(pin!(gateway.run(session, request))).await?;
            self.relay(&mut running, encoding, |_, _| {}).await?;
            next = running.rest().map(Request::Script);
        }
        self.link.may_misescape |= stays_misled;
        Ok(())
    }

    /// The commands that need no engine.
    fn answer_at_once(&mut self, command: Command) -> Result<(), Failure> {
        self.session.note_use();
        match command {
            Command::Quit => return Err(Stop::Done.into()),
            Command::Ping => self.put_ok(),
            Command::ResetConnection => {
                self.statements.close_all();
                self.session.reset();
                self.put_ok();
            }
            Command::SetOption { multi_statements } => {
                self.capabilities.set(Capabilities::CLIENT_MULTI_STATEMENTS, multi_statements);
                self.put_eof();
            }
            Command::Statistics => {
                let (uptime, sessions) =
                    (STARTED.elapsed().as_secs(), self.gateway.open_sessions());
                let text = format!("Uptime: {uptime}  Threads: {sessions}");
                self.link.put(|out| out.put_slice(text.as_bytes()));
            }
            Command::StmtSendLongData { statement_id, parameter, data } => {
                self.statements.add_long_data(statement_id, parameter, &data);
            }
            Command::StmtReset(id) => {
                self.statements.reset(id)?;
                self.put_ok();
            }
            Command::StmtClose(id) => self.statements.close(id),
            Command::StmtFetch { statement_id, .. } => self.fetch(statement_id)?,
            other => {
                let message = format!("Unknown command {:#04x}", other.code());
                return Err(Refusal::UNKNOWN_COMMAND.because(message).into());
            }
        }
        Ok(())
    }

    /// Writes a statement's events as they come. The last of them are left in the output.
    async fn relay(
        &mut self,
        running: &mut Running,
        encoding: Encoding,
        mut amend: impl FnMut(&mut Event, &mut Link),
    ) -> Result<(), Failure> {
        // The command is written at the first poll.
        self.turn.give_way().await;
        let mut reply = Reply::new(self.session, self.capabilities, encoding);
        let mut this_turn = 0;
        loop {
            let event = poll_fn(|cx| {
                self.session.prefetch();
                match running.poll_next(cx) {
                    Poll::Ready(event) => Poll::Ready(event.map_err(Failure::from)),
                    Poll::Pending => self.link.poll_meanwhile(cx).map(|stop| Err(stop.into())),
                }
            });
            let Some(mut event) = event.await? else { return Ok(()) };
            amend(&mut event, self.link);
            if let Event::Rows(chunk) = &event {
                this_turn += chunk.bytes.len();
            }
            match reply.put(self.link, event)? {
                Some(chunk) => self.send(&chunk.bytes, Some(running)).await?,
                None if self.link.output.len() >= GATHER_SIZE => {
                    self.send(&[], Some(running)).await?
                }
                None => {}
            }
            if this_turn >= TURN_SIZE {
                this_turn = 0;
                tokio::task::yield_now().await;
            }
        }
    }

    fn may_open_cursor(&self, execute: &Execute) -> bool {
        execute.asks_for_cursor && self.capabilities.contains(Capabilities::CLIENT_DEPRECATE_EOF)
    }

    async fn execute_for_cursor(&mut self, execute: Execute) -> Result<(), Failure> {
        let (gateway, session, mut cursor) = (self.gateway, self.session, Cursor::Asked);
        self.statements.replace_cursor(execute.statement_id, false);
        let request = self.statements.bind(&execute, self.capabilities)?;
        let mut running = self.attend(pin!(gateway.run(session, request))).await?;
        let capabilities = self.capabilities;
        let amend = |event: &mut Event, link: &mut Link| {
            if link.presumes_cursor && cursor.is_settled_by(event) {
                link.put(|out| OkPacket::new(status(session)).write_eof(out, capabilities));
                cursor = Cursor::Declined;
            }
            cursor.follow(event);
        };
        self.relay(&mut running, Encoding::MysqlBinary, amend).await?;
        self.statements.replace_cursor(execute.statement_id, cursor == Cursor::Open);
        Ok(())
    }

    /// A [`Cursor`] has no rows.
    fn fetch(&mut self, id: u32) -> Result<(), Error> {
        if !self.statements.replace_cursor(id, false) {
            let message = format!("The statement ({id}) has no open cursor");
            return Err(Refusal::NO_CURSOR.because(message));
        }
        let end = OkPacket::new(status(self.session) | Status::SERVER_STATUS_LAST_ROW_SENT);
        self.link.put(|out| end.write_eof(out, self.capabilities));
        Ok(())
    }

    async fn prepare(&mut self, text: Bytes) -> Result<(), Failure> {
        let (gateway, session, length) = (self.gateway, self.session, text.len());
        let id = self.statements.reserve(length)?;
        let prepared = self.attend(pin!(gateway.prepare(session, text))).await?;
        let head = self.statements.insert(id, length, &prepared)?;
        self.link.put(|out| head.write(out));
        let reply = Reply::new(session, self.capabilities, Encoding::MysqlBinary);
        reply.put_definitions(self.link, &prepared.parameters);
        reply.put_definitions(self.link, &prepared.columns);
        Ok(())
    }

    async fn list_fields(&mut self, table: String, wildcard: &str) -> Result<(), Failure> {
        if !matches!(wildcard, "" | "%") {
            let message = "COM_FIELD_LIST takes no pattern here; use SHOW COLUMNS ... LIKE";
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
        let (gateway, session, request) =
            (self.gateway, self.session, Request::Describe(table.clone()));
        let mut running = self.attend(pin!(gateway.run(session, request))).await?;
        while let Some(event) = self.attend(pin!(running.next())).await? {
            if let Event::Columns(schema) = event {
                let Link { output, sequence, metadata, .. } = self.link;
                write_field_list(output, sequence, &table, &schema.columns, *metadata);
            }
        }
        self.put_eof();
        Ok(())
    }

    /// Waits for the gateway, unless the client leaves first.
    fn attend<T>(
        &mut self,
        mut work: Pin<&mut impl Future<Output = Result<T, Error>>>,
    ) -> impl Future<Output = Result<T, Failure>> {
        poll_fn(move |cx| match work.as_mut().poll(cx) {
            Poll::Ready(result) => Poll::Ready(result.map_err(Failure::from)),
            Poll::Pending => {
                self.turn.end();
                self.link.poll_meanwhile(cx).map(|stop| Err(stop.into()))
            }
        })
    }

    /// Writes the output and then `tail`. A client that does not read holds up no limit and no `KILL`.
    fn send(
        &mut self,
        mut tail: &[u8],
        mut running: Option<&mut Running>,
    ) -> impl Future<Output = Result<(), Stop>> {
        poll_fn(move |cx| {
            if let Poll::Ready(sent) = self.link.poll_send(cx, &mut tail) {
                return Poll::Ready(sent.map_err(Stop::from));
            }
            if let Some(running) = &mut running {
                running.watch(cx);
            }
            let killed = std::io::ErrorKind::ConnectionAborted;
            self.session.poll_killed(cx).map(|()| Err(Stop::Gone(killed.into())))
        })
    }

    fn put_ok(&mut self) {
        self.link.put(|out| OkPacket::new(status(self.session)).write(out, self.capabilities));
    }

    fn put_eof(&mut self) {
        self.link.put(|out| OkPacket::new(status(self.session)).write_eof(out, self.capabilities));
    }
}
