//! A Trino client that shows everything on the wire.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use super::server::PATIENCE;

/// Each request has a connection of its own, unless it is sent with [`Client::send`].
#[derive(Clone)]
pub struct Client {
    address: SocketAddr,
    headers: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq)]
pub struct Response {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

/// All the pages of a query.
#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Value>,
    pub last: Value,
    pub headers: BTreeMap<String, String>,
}

pub fn basic(user: &str, token: &str) -> String {
    format!("Basic {}", BASE64.encode(format!("{user}:{token}")))
}

/// The numbers from 1, each with 100 bytes of text.
pub fn series(rows: u64) -> String {
    let text = "x".repeat(100);
    format!(
        "WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {rows}) \
         SELECT n, '{text}' AS t FROM s"
    )
}

impl Client {
    pub fn new(address: SocketAddr, user: &str) -> Self {
        Self::stranger(address)
            .with("Authorization", &basic(user, &format!("{user}-token")))
            .with("X-Trino-User", user)
            .with("X-Trino-Catalog", "shop")
            .with("X-Trino-Schema", "test")
            .with("X-Trino-Transaction-Id", "NONE")
    }

    pub fn stranger(address: SocketAddr) -> Self {
        Self { address, headers: BTreeMap::new() }.with("Host", "gateway.test:8080")
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name.to_owned(), value.to_owned());
        client
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    pub fn send(&self, mut stream: &TcpStream, method: &str, path: &str, body: &str) {
        let mut headers = self.headers.clone();
        headers.entry("Content-Length".to_owned()).or_insert(body.len().to_string());
        let lines: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        stream
            .write_all(format!("{method} {path} HTTP/1.1\r\n{lines}\r\n{body}").as_bytes())
            .unwrap();
    }

    pub fn call(&self, method: &str, path: &str, body: &str) -> Response {
        let stream = self.connect();
        self.with("Connection", "close").send(&stream, method, path, body);
        Response::read(&stream)
    }

    pub fn post(&self, sql: &str) -> Response {
        self.call("POST", "/v1/statement", sql)
    }

    pub fn get(&self, path: &str) -> Response {
        self.call("GET", path, "")
    }

    pub fn query(&self, sql: &str) -> Answer {
        self.read_on(self.post(sql))
    }

    pub fn read_on(&self, mut response: Response) -> Answer {
        let mut answer = Answer::default();
        loop {
            answer.last = response.json();
            answer.rows.extend(answer.last["data"].as_array().into_iter().flatten().cloned());
            answer.headers.extend(response.headers);
            let Some(path) = next_path(&answer.last) else { return answer };
            response = self.get(&path);
        }
    }

    /// Polls until a page has rows. Gives its path too.
    pub fn first_rows(&self, sql: &str) -> (String, Response) {
        let mut response = self.post(sql);
        loop {
            let path = response.next();
            response = self.get(&path);
            if response.json()["data"].is_array() {
                return (path, response);
            }
        }
    }
}

impl Response {
    pub fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map(Result::unwrap);
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let headers: BTreeMap<_, _> = lines
            .map_while(|line| line.split_once(": ").map(|(k, v)| (k.to_owned(), v.to_owned())))
            .collect();
        let length = headers.get("Content-Length").map_or(0, |length| length.parse().unwrap());
        let mut body = Vec::new();
        reader.take(length).read_to_end(&mut body).unwrap();
        Self { status, headers, body }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn next(&self) -> String {
        next_path(&self.json()).unwrap_or_else(|| panic!("no nextUri in {}", self.text()))
    }
}

impl Answer {
    /// The name of its error, or nothing.
    pub fn error(&self) -> &str {
        self.last["error"]["errorName"].as_str().unwrap_or("")
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.last["stats"]["state"], "FINISHED", "{}", self.last["error"]);
        self
    }

    #[track_caller]
    pub fn assert_series(&self, rows: u64) {
        let numbers = self.rows.iter().map(|row| row[0].as_u64().unwrap());
        assert!(numbers.eq(1..=rows), "{} rows; {}", self.rows.len(), self.last["error"]);
    }
}

pub fn next_path(page: &Value) -> Option<String> {
    let uri = page["nextUri"].as_str()?;
    Some(uri.strip_prefix("http://gateway.test:8080").expect("a URI follows Host").to_owned())
}
