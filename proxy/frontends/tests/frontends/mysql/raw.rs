//! A client that sends what a library would not.

use std::io::{Read, Write};
use std::net::TcpStream;

use bytes::{BufMut, Bytes, BytesMut};
use lakegate_model::{Event, Value};
use lakegate_wire::mysql::*;

use super::server::{PATIENCE, Server};

pub const BASIC: Capabilities = Capabilities::CLIENT_PROTOCOL_41
    .union(Capabilities::CLIENT_SECURE_CONNECTION)
    .union(Capabilities::CLIENT_PLUGIN_AUTH)
    .union(Capabilities::CLIENT_CONNECT_WITH_DB);

pub struct Raw<S = TcpStream> {
    pub stream: S,
    pub input: BytesMut,
    pub sequence: u8,
    pub capabilities: Capabilities,
    pub greeting: Greeting,
}

impl Raw {
    pub fn greeted(server: &Server, capabilities: Capabilities) -> Self {
        let (mut stream, mut input) =
            (TcpStream::connect(server.address).unwrap(), BytesMut::new());
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let greeting = Greeting::read(&read_packet(&mut stream, &mut input).payload).unwrap();
        Self { stream, input, sequence: 1, capabilities: BASIC | capabilities, greeting }
    }

    pub fn logged_in(server: &Server, capabilities: Capabilities) -> Self {
        let mut raw = Self::greeted(server, capabilities);
        raw.respond(AuthMethod::Native.name(), AuthMethod::Native);
        raw.ok();
        raw
    }
}

impl<S: Read + Write> Raw<S> {
    pub fn response(&self, name: &str, method: AuthMethod) -> HandshakeResponse {
        HandshakeResponse {
            metadata: Default::default(),
            capabilities: self.capabilities,
            max_packet: 1 << 24,
            collation: UTF8MB4.into(),
            user: "analyst".into(),
            auth_response: method.respond(&self.greeting.nonce, b"analyst-token"),
            database: "test".into(),
            auth_method: name.into(),
            attributes: Vec::new(),
        }
    }

    pub fn respond(&mut self, name: &str, method: AuthMethod) {
        let response = self.response(name, method);
        self.send(|out| response.write(out));
    }

    pub fn send(&mut self, body: impl FnOnce(&mut BytesMut)) {
        let mut out = BytesMut::new();
        write_packet(&mut out, &mut self.sequence, body);
        self.stream.write_all(&out).unwrap();
    }

    pub fn command(&mut self, payload: &[u8]) -> &mut Self {
        self.sequence = 0;
        self.send(|out| out.put_slice(payload));
        self
    }

    pub fn query(&mut self, text: &str) -> &mut Self {
        let mut payload = BytesMut::new();
        Command::Query(text.to_owned().into()).write(&mut payload, self.capabilities);
        self.command(&payload)
    }

    pub fn packet(&mut self) -> Bytes {
        let packet = read_packet(&mut self.stream, &mut self.input);
        assert_eq!(packet.sequence, self.sequence);
        self.sequence = packet.next_sequence;
        packet.payload
    }

    pub fn ok(&mut self) -> OkPacket {
        let payload = self.packet();
        assert!(matches!(payload[0], 0 | 0xfe), "{payload:?}");
        OkPacket::read(&payload, self.capabilities).unwrap()
    }

    pub fn error(&mut self) -> ErrPacket {
        let payload = self.packet();
        assert_eq!(payload[0], 0xff, "{payload:?}");
        ErrPacket::read(&payload).unwrap()
    }

    /// The cells of a whole reply, or the number of its error.
    pub fn reply(&mut self, expect: Expect) -> Result<Vec<Value>, i32> {
        let (mut decoder, mut schema, mut cells) =
            (ReplyDecoder::new(self.capabilities), None, vec![]);
        decoder.expect(expect);
        while !decoder.is_done() {
            match decoder.decode(&mut self.input).map_err(|error| error.engine_code.unwrap())? {
                None => assert!(fill(&mut self.stream, &mut self.input), "closed"),
                Some(Event::Columns(columns)) => schema = Some(columns),
                Some(Event::Rows(chunk)) => {
                    cells.extend(
                        lakegate_wire::rows(&chunk, schema.as_ref().unwrap()).unwrap().concat(),
                    );
                }
                Some(_) => {}
            }
        }
        Ok(cells)
    }

    pub fn is_closed(&mut self) -> bool {
        self.input.is_empty() && !fill(&mut self.stream, &mut self.input)
    }
}

fn read_packet(stream: &mut impl Read, input: &mut BytesMut) -> Packet {
    loop {
        match take_packet(input, usize::MAX).unwrap() {
            Some(packet) => return packet,
            None => assert!(fill(stream, input), "closed"),
        }
    }
}

fn fill(stream: &mut impl Read, input: &mut BytesMut) -> bool {
    let mut bytes = [0; 8192];
    let count = stream.read(&mut bytes).unwrap();
    input.put_slice(&bytes[..count]);
    count > 0
}
