//! Internal to Lakegate: protocol codecs without sockets
