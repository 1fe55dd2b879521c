//! The protocol's enumerations. They are open: a newer peer may send a number that has no name here.

use bytes::BytesMut;

use super::thrift::{Input, Tag, Thrift};
use crate::reader::Decoded;

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident($number:ty) { $($code:ident = $value:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub $number);

        impl $name {
            $(pub const $code: Self = Self($value);)*
        }

        impl Thrift for $name {
            const TAG: Tag = <$number>::TAG;

            fn read(input: &mut Input) -> Decoded<Self> {
                <$number>::read(input).map(Self)
            }

            fn write(&self, out: &mut BytesMut) {
                self.0.write(out);
            }
        }
    )*};
}

codes! {
    /// Results come in columns from V6 on.
    ProtocolVersion(i32) { V6 = 5, V7 = 6, V8 = 7, V9 = 8, V10 = 9, V11 = 10 }

    StatusCode(i32) {
        SUCCESS = 0, SUCCESS_WITH_INFO = 1, STILL_EXECUTING = 2, ERROR = 3, INVALID_HANDLE = 4,
    }

    OperationState(i32) {
        INITIALIZED = 0, RUNNING = 1, FINISHED = 2, CANCELED = 3, CLOSED = 4, ERROR = 5,
        UNKNOWN = 6, PENDING = 7, TIMED_OUT = 8,
    }

    OperationType(i32) {
        EXECUTE_STATEMENT = 0, GET_TYPE_INFO = 1, GET_CATALOGS = 2, GET_SCHEMAS = 3,
        GET_TABLES = 4, GET_TABLE_TYPES = 5, GET_COLUMNS = 6, GET_FUNCTIONS = 7, UNKNOWN = 8,
    }

    FetchOrientation(i32) { NEXT = 0, PRIOR = 1, FIRST = 4 }

    FetchType(i16) { ROWS = 0, LOG = 1 }

    /// `TJobExecutionStatus`.
    JobStatus(i32) { IN_PROGRESS = 0, COMPLETE = 1, NOT_AVAILABLE = 2 }

    /// `TGetInfoType`.
    InfoType(i32) {
        SERVER_NAME = 13, SEARCH_PATTERN_ESCAPE = 14, DBMS_NAME = 17, DBMS_VERSION = 18,
        MAX_COLUMN_NAME_LENGTH = 30, MAX_SCHEMA_NAME_LENGTH = 32, MAX_TABLE_NAME_LENGTH = 35,
        USER_NAME = 47, ODBC_KEYWORDS = 10006,
    }

    TypeId(i32) {
        BOOLEAN = 0, TINYINT = 1, SMALLINT = 2, INT = 3, BIGINT = 4, FLOAT = 5, DOUBLE = 6,
        STRING = 7, TIMESTAMP = 8, BINARY = 9, ARRAY = 10, MAP = 11, STRUCT = 12, UNION = 13,
        USER_DEFINED = 14, DECIMAL = 15, NULL = 16, DATE = 17, VARCHAR = 18, CHAR = 19,
        INTERVAL_YEAR_MONTH = 20, INTERVAL_DAY_TIME = 21, TIMESTAMP_LOCAL_TZ = 22,
    }
}
