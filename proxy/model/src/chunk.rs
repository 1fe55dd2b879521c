use bytes::Bytes;

/// Whole rows, still in the encoding of whoever produced them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub encoding: Encoding,
    pub bytes: Bytes,
    pub rows: usize,
}

/// How a [`Chunk`] lays out its rows. `lakegate-wire` reads and writes each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// MySQL text-protocol row packets, with their headers. Their sequence ids count up.
    MysqlText,
    /// MySQL binary-protocol row packets, likewise.
    MysqlBinary,
    /// The `columns` list of one `TRowSet`, in Thrift's binary protocol.
    HiveColumns,
    /// The rows of a Trino page's `data`, as JSON text, without the outer brackets.
    TrinoJson,
    /// Tagged values, for rows that never crossed a wire: the embedded engine's and the gateway's own.
    Values,
}
