use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use lakegate_model::{Column, DataType, ErrorKind, Event, Schema, Value};
use lakegate_wire::mysql::*;
use proptest::prelude::*;

const OLD: Capabilities = Capabilities::CLIENT_SESSION_TRACK;
const NEW: Capabilities = OLD.union(Capabilities::CLIENT_DEPRECATE_EOF);

/// Writes what a server would.
struct Server {
    wire: BytesMut,
    sequence: u8,
    capabilities: Capabilities,
}

impl Server {
    fn new(capabilities: Capabilities) -> Self {
        Self { wire: BytesMut::new(), sequence: 1, capabilities }
    }

    fn put(mut self, body: impl FnOnce(&mut BytesMut, Capabilities)) -> Self {
        write_packet(&mut self.wire, &mut self.sequence, |out| body(out, self.capabilities));
        self
    }

    fn raw(self, payload: &[u8]) -> Self {
        self.put(|out, _| out.put_slice(payload))
    }

    fn eof(self, status: Status) -> Self {
        self.put(|out, capabilities| OkPacket::new(status).write_eof(out, capabilities))
    }

    fn definitions(mut self, schema: &Schema) -> Self {
        write_columns(&mut self.wire, &mut self.sequence, schema, Metadata::Standard);
        if self.capabilities == NEW { self } else { self.eof(Status::empty()) }
    }

    fn result(self, rows: usize) -> Self {
        (0..rows).fold(self.raw(&[1]).definitions(&text_column()), |server, _| server.raw(b"\x01x"))
    }
}

fn text_column() -> Schema {
    Schema::from_iter([Column::new("c", DataType::TEXT)])
}

/// The events in a word each, with neighbouring chunks counted together.
fn outline(server: &Server, expect: Expect, step: usize) -> String {
    let (mut decoder, mut buf) = (ReplyDecoder::new(server.capabilities), BytesMut::new());
    decoder.expect(expect);
    let (mut words, mut rows) = (Vec::new(), 0);
    for part in server.wire.chunks(step) {
        buf.put_slice(part);
        while let Some(event) = decoder.decode(&mut buf).transpose() {
            let word = match event {
                Ok(Event::Rows(chunk)) => {
                    rows += chunk.rows;
                    continue;
                }
                Ok(Event::Parameters(schema)) => format!("parameters:{}", schema.columns.len()),
                Ok(Event::Columns(schema)) => format!("columns:{}", schema.columns.len()),
                Ok(Event::End(outcome)) => format!("end:{}", outcome.affected_rows),
                Ok(other) => panic!("{other:?}"),
                Err(error) if error.kind == ErrorKind::Engine => error.message,
                Err(_) => return "broken".into(),
            };
            words.extend((rows > 0).then(|| format!("rows:{}", std::mem::take(&mut rows))));
            words.push(word);
        }
    }
    words.extend((!decoder.is_done()).then(|| "unfinished".into()));
    words.join(" ")
}

fn replies(capabilities: Capabilities) -> Vec<(Server, Expect, &'static str)> {
    let (server, done) = (|| Server::new(capabilities), Status::empty());
    let (ok, failure) = (b"\0\x05\0\0\0\0\0", b"\xff\x25\x05#70100killed");
    let prepared = |parameters, columns| {
        let head = PrepareOk { statement_id: 1, columns, parameters, warnings: 0 };
        server().put(|out, _| head.write(out))
    };
    vec![
        (server().raw(ok), Expect::Text, "end:5"),
        (server().raw(failure), Expect::Text, "killed"),
        (server().result(0).eof(done), Expect::Text, "columns:1 end:0"),
        (server().result(300).eof(done), Expect::Binary, "columns:1 rows:300 end:0"),
        (server().result(3).raw(failure), Expect::Text, "columns:1 rows:3 killed"),
        (server().raw(&[2]).raw(failure), Expect::Text, "killed"),
        (
            server().result(1).eof(Status::SERVER_MORE_RESULTS_EXISTS).raw(ok),
            Expect::Text,
            "columns:1 rows:1 end:0 end:5",
        ),
        (server().raw(b"\xfbdata.csv"), Expect::Text, "broken"),
        (server().result(1).raw(b""), Expect::Text, "broken"),
        (Server { sequence: 99, ..server().result(1) }.raw(b"\x01x"), Expect::Text, "broken"),
        (prepared(0, 0), Expect::Prepare, "parameters:0 columns:0 end:0"),
        (
            prepared(1, 1).definitions(&text_column()).definitions(&text_column()),
            Expect::Prepare,
            "parameters:1 columns:1 end:0",
        ),
    ]
}

#[test]
fn mariadbs_extra_field_reaches_only_the_clients_that_agreed_to_it() {
    let definition = |extension: &[u8]| {
        [b"\x03def\0\0\0\x01c\x01c", extension, b"\x0c\x2d\0\xff\xff\0\0\xfc\0\0\0\0\0"].concat()
    };
    let json = &b"\x06\x01\x04json"[..];
    let cases: [(&[u8], _, &[u8]); 4] = [
        (json, Metadata::Extended, json),
        (json, Metadata::Standard, b""),
        (b"", Metadata::Extended, b"\0"),
        (b"\0", Metadata::Standard, b""),
    ];
    for (sent, metadata, want) in cases {
        let mut server = Server::new(NEW).raw(&[1]).raw(&definition(sent));
        let mut decoder = ReplyDecoder::new(NEW);
        decoder.expect(Expect::Text);
        let Ok(Some(Event::Columns(schema))) = decoder.decode(&mut server.wire) else { panic!() };
        assert_eq!(schema.columns, text_column().columns);

        let mut relayed = BytesMut::new();
        write_columns(&mut relayed, &mut 1, &schema, metadata);
        assert_eq!(relayed, Server::new(NEW).raw(&definition(want)).wire, "{sent:?} {metadata:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn any_split_of_a_reply_decodes_alike(step in prop_oneof![1..40usize, 1..4000usize]) {
        for (server, expect, want) in [OLD, NEW].into_iter().flat_map(replies) {
            prop_assert_eq!(outline(&server, expect, step), want);
        }
    }

    #[test]
    fn a_damaged_reply_never_panics(at: prop::sample::Index, byte: u8) {
        for (mut server, expect, _) in [OLD, NEW].into_iter().flat_map(replies) {
            *at.get_mut(&mut server.wire) = byte;
            prop_assert_eq!(outline(&server, expect, 1), outline(&server, expect, 1 << 20));
        }
    }
}

fn events(decoder: &mut ReplyDecoder, mut server: Server) -> Vec<Event> {
    decoder.expect(Expect::Text);
    std::iter::from_fn(|| decoder.decode(&mut server.wire).unwrap()).collect()
}

#[test]
fn a_row_of_two_frames_is_not_taken_for_the_end() {
    let cell = vec![b'x'; 1 << 24];
    let row = [&[0xfe][..], &(cell.len() as u64).to_le_bytes(), &cell].concat();
    let server = Server::new(NEW).result(0).raw(&row).eof(Status::empty());
    let events = events(&mut ReplyDecoder::new(NEW), server);
    let [Event::Columns(schema), Event::Rows(chunk), Event::End(_)] = &events[..] else {
        panic!("{} events", events.len());
    };
    let want = Value::Text(String::from_utf8(cell).unwrap());
    assert!(lakegate_wire::rows(chunk, schema).unwrap() == [[want]]);
}

#[test]
fn definitions_keep_their_types_and_are_read_once() {
    let types = [
        DataType::Null,
        DataType::Integer,
        DataType::UnsignedBigInt,
        DataType::Decimal { precision: 65, scale: 30 },
        DataType::Char { length: 3 },
        DataType::Binary,
        DataType::Timestamp { precision: 6 },
        DataType::Json,
    ];
    let schema: Schema = types.into_iter().map(|it| Column::new(it.to_string(), it)).collect();
    let [first, second] = [(); 2].map(|()| {
        let mut decoder = ReplyDecoder::new(OLD);
        match events(&mut decoder, Server::new(OLD).raw(&[8]).definitions(&schema)).pop() {
            Some(Event::Columns(schema)) => schema,
            other => panic!("{other:?}"),
        }
    });
    assert_eq!(first.columns, schema.columns);
    assert!(Arc::ptr_eq(&first, &second));
}

#[test]
fn definitions_read_alike_whichever_kind_of_statement_met_them_first() {
    let on_new_thread = |expect| {
        let read = move || {
            let mut decoder = ReplyDecoder::new(OLD);
            decoder.expect(expect);
            decoder.decode(&mut Server::new(OLD).result(0).wire).unwrap().unwrap()
        };
        std::thread::spawn(read).join().unwrap()
    };
    assert_eq!(on_new_thread(Expect::Text), on_new_thread(Expect::Binary));
}

#[test]
fn session_changes_are_tracked() {
    let mut decoder = ReplyDecoder::new(NEW);
    events(&mut decoder, Server::new(NEW).raw(b"\0\0\0\x02\x40\0\0\0\x07\x01\x05\x04test"));
    assert_eq!(decoder.take_tracked(), [Tracked::Schema("test".into())]);
}
