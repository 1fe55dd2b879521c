use bytes::{BufMut, Bytes, BytesMut};
use lakegate_model::{Chunk, Encoding, Value};
use lakegate_wire::mysql::*;
use lakegate_wire::{DecodeError, params};
use proptest::prelude::*;

const PLAIN: Capabilities = Capabilities::CLIENT_PROTOCOL_41;
const ATTRIBUTES: Capabilities = Capabilities::CLIENT_QUERY_ATTRIBUTES;

fn written(write: impl FnOnce(&mut BytesMut)) -> Bytes {
    let mut out = BytesMut::new();
    write(&mut out);
    out.freeze()
}

#[test]
fn a_long_packet_spans_frames() {
    let cases = [(0, 1), (MAX_PAYLOAD - 1, 1), (MAX_PAYLOAD, 2), (2 * MAX_PAYLOAD + 1, 3)];
    for (length, frames) in cases {
        let payload = b"0123456".repeat(length / 7 + 1)[..length].to_vec();
        let (mut wire, mut sequence) = (BytesMut::new(), 254);
        write_packet(&mut wire, &mut sequence, |out| out.put_slice(&payload));
        assert_eq!((wire.len(), sequence), (length + 4 * frames, 254u8.wrapping_add(frames as u8)));

        let (mut skipper, mut arrived) = (Skipper::default(), BytesMut::new());
        assert!(wire.chunks(1 << 20).any(|part| {
            arrived.put_slice(part);
            skipper.skip(&mut arrived)
        }));
        assert_eq!(skipper.next_sequence, sequence);

        assert_eq!(take_packet(&mut BytesMut::from(&wire[..wire.len() - 1]), length), Ok(None));
        let packet = take_packet(&mut wire, length).unwrap().unwrap();
        assert!(packet.payload == payload && packet.next_sequence == sequence && wire.is_empty());
    }
}

#[test]
fn rows_keep_their_sequence_ids_only_if_the_first_is_due() {
    for lengths in [&[1][..], &[7; 300], &[MAX_PAYLOAD - 5], &[3, MAX_PAYLOAD, 3]] {
        let (mut wire, mut sequence) = (BytesMut::new(), 254);
        for &length in lengths {
            write_packet(&mut wire, &mut sequence, |out| out.put_bytes(b'x', length));
        }
        let (bytes, rows) = (wire.freeze(), lengths.len());
        let chunk = Chunk { encoding: Encoding::MysqlText, bytes, rows };
        assert_eq!([254, 255].map(|due| sequence_after(&chunk, due)), [Some(sequence), None]);
    }
}

#[test]
fn a_header_is_enough_to_refuse_a_packet() {
    let got = take_packet(&mut BytesMut::from(&b"\x41\0\0\0"[..]), 64);
    assert_eq!(got, Err(DecodeError::TooLarge { length: 65, limit: 64 }));
}

#[test]
fn commands_read_as_they_were_written() {
    let commands = [
        Command::Query("SELECT 1".into()),
        Command::InitDb("test".into()),
        Command::FieldList { table: "t".into(), wildcard: "%".into() },
        Command::ProcessKill(7),
        Command::StmtPrepare("SELECT ?".into()),
        Command::StmtExecute(Execute {
            statement_id: 3,
            asks_for_cursor: true,
            block: "block".into(),
        }),
        Command::StmtSendLongData { statement_id: 3, parameter: 1, data: "data".into() },
        Command::StmtFetch { statement_id: 3, rows: 9 },
        Command::SetOption { multi_statements: true },
        Command::Other(0x12),
    ];
    for (command, capabilities) in commands.iter().flat_map(|it| [(it, PLAIN), (it, ATTRIBUTES)]) {
        let payload = written(|out| command.write(out, capabilities));
        assert_eq!(Command::read(payload, capabilities).as_ref(), Ok(command));
    }
}

#[test]
fn query_attributes_are_dropped() {
    let payload = Bytes::from_static(b"\x03\x02\x01\x02\x01\xfe\0\x01a\xfe\0\x01b\x02hiSELECT 1");
    assert_eq!(Command::read(payload, ATTRIBUTES), Ok(Command::Query("SELECT 1".into())));
}

#[test]
fn an_execution_is_completed_from_earlier_commands() {
    type Case = (&'static str, Capabilities, Option<&'static [u8]>, &'static [u8], [Value; 2]);
    let cases: [Case; 5] = [
        ("types", PLAIN, None, b"\0\x01\x01\0\xfe\0\xff\x01a", [(-1).into(), "a".into()]),
        ("no types", PLAIN, None, b"\x01\0\x01b", [Value::Null, "b".into()]),
        ("long data", PLAIN, Some(b"long"), b"\0\0\x02", [2.into(), "long".into()]),
        ("long data is used once", PLAIN, None, b"\0\0\x03\x01c", [3.into(), "c".into()]),
        (
            "an attribute",
            ATTRIBUTES,
            None,
            b"\x03\0\x01\x01\x80\0\x0a\0\0\xfe\0\x01k\xff\x04\xe8\x07\x02\x1d\x01v",
            [Value::Unsigned(255), Value::Date("2024-02-29".into())],
        ),
    ];
    let mut bindings = Bindings::new(2);
    assert!(bindings.bind(b"\0\0\x01\x01a", PLAIN).is_err(), "no types yet");
    for (name, capabilities, long_data, block, want) in cases {
        long_data.inspect(|data| bindings.add_long_data(1, data).unwrap());
        assert_eq!(params(&bindings.bind(block, capabilities).unwrap()).unwrap(), want, "{name}");
    }
}

#[test]
fn the_handshake_reads_as_it_was_written() {
    let greeting = Greeting {
        metadata: Metadata::Standard,
        version: "8.4.0".into(),
        connection_id: 9,
        nonce: (1..=20).collect(),
        capabilities: Capabilities::all(),
        collation: UTF8MB4,
        status: Status::SERVER_STATUS_AUTOCOMMIT,
        auth_method: AuthMethod::Native.name().into(),
    };
    assert_eq!(Greeting::read(&written(|out| greeting.write(out))), Ok(greeting));

    let response = HandshakeResponse {
        metadata: Metadata::Standard,
        capabilities: Capabilities::all(),
        max_packet: 1 << 24,
        collation: 255,
        user: "analyst".into(),
        auth_response: vec![7; 300],
        database: "test".into(),
        auth_method: AuthMethod::Clear.name().into(),
        attributes: vec![("program_name".into(), "mysql".into())],
    };
    let payload = written(|out| response.write(out));
    assert!(HandshakeResponse::is_ssl_request(&written(|out| response.write_ssl_request(out))));
    assert!(!HandshakeResponse::is_ssl_request(&payload));
    assert!(HandshakeResponse::read(&payload, Capabilities::all()) == Ok(response));
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    /// Small bytes are lengths and command codes, so they reach further than uniform ones.
    #[test]
    fn garbage_never_panics(
        bytes in prop::collection::vec(prop_oneof![0..4u8, 0..32u8, 0xfa..=0xffu8, any::<u8>()], 0..96),
        capabilities in any::<u32>().prop_map(Capabilities::from_bits_retain),
        count in 0..12u16,
    ) {
        let _ = Greeting::read(&bytes);
        let _ = HandshakeResponse::read(&bytes, capabilities);
        let _ = HandshakeResponse::read_change_user(&bytes, capabilities);
        let _ = AuthReply::read(&bytes);
        let _ = OkPacket::read(&bytes, capabilities);
        let _ = ErrPacket::read(&bytes);
        let _ = PrepareOk::read(&bytes);
        let _ = Command::read(bytes.clone().into(), capabilities);
        let _ = Bindings::new(count).bind(&bytes, capabilities).map(|bound| params(&bound));
        let packet = take_packet(&mut BytesMut::from(&bytes[..]), 16);
        prop_assert!(packet.ok().flatten().is_none_or(|packet| packet.payload.len() <= 16));
    }
}
