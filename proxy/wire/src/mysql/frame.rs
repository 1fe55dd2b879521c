//! Packets: a 3-byte length, a sequence id and a payload, in several frames if it is long.

use std::borrow::Cow;
use std::iter;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use lakegate_model::Chunk;

use crate::DecodeError;
use crate::reader::Decoded;

pub(super) const HEADER: usize = 4;
/// A frame of exactly this length is continued by the next, which may be empty.
pub const MAX_PAYLOAD: usize = 0xff_ffff;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub sequence: u8,
    /// The id that the answer starts with.
    pub next_sequence: u8,
    pub payload: Bytes,
}

/// Takes one packet off `buf`. `Ok(None)` asks for more bytes; it and an error consume none.
///
/// A payload over `limit` is refused as soon as a header declares it.
pub fn take_packet(buf: &mut BytesMut, limit: usize) -> Decoded<Option<Packet>> {
    let Some(span) = Span::of(buf, limit)? else { return Ok(None) };
    let mut wire = buf.split_to(span.length);
    let payload = match payload(&wire) {
        Cow::Owned(joined) => joined.into(),
        Cow::Borrowed(_) => {
            wire.advance(HEADER);
            wire.freeze()
        }
    };
    Ok(Some(Packet { sequence: span.sequence, next_sequence: span.next_sequence, payload }))
}

/// Discards a packet that is too long to keep, to learn which sequence id its answer must have.
#[derive(Debug, Default)]
pub struct Skipper {
    /// What is still to come of the frame in progress.
    unseen: usize,
    pub next_sequence: u8,
}

impl Skipper {
    /// Discards what has arrived, and tells whether the last frame has begun.
    pub fn skip(&mut self, buf: &mut BytesMut) -> bool {
        loop {
            let seen = self.unseen.min(buf.len());
            buf.advance(seen);
            self.unseen -= seen;
            let Some((length, sequence)) = header(buf) else { return false };
            *self = Self { unseen: HEADER + length, next_sequence: sequence.wrapping_add(1) };
            if length < MAX_PAYLOAD {
                return true;
            }
        }
    }
}

/// Frames whatever `body` appends, and moves `sequence` on.
pub fn write_packet<T>(
    out: &mut BytesMut,
    sequence: &mut u8,
    body: impl FnOnce(&mut BytesMut) -> T,
) -> T {
    let start = out.len();
    out.put_u32(0);
    let result = body(out);
    let length = out.len() - start - HEADER;
    out[start..start + HEADER].copy_from_slice(&next_header(length.min(MAX_PAYLOAD), sequence));
    if length >= MAX_PAYLOAD {
        let overflow = out[start + HEADER + MAX_PAYLOAD..].to_vec();
        out.truncate(start + HEADER + MAX_PAYLOAD);
        let closing = length.is_multiple_of(MAX_PAYLOAD).then_some(&[][..]);
        for part in overflow.chunks(MAX_PAYLOAD).chain(closing) {
            out.put_slice(&next_header(part.len(), sequence));
            out.put_slice(part);
        }
    }
    result
}

/// Copies whole packets, changing only their sequence ids.
pub fn append_packets(out: &mut BytesMut, sequence: &mut u8, packets: &[u8]) {
    let mut at = out.len();
    out.put_slice(packets);
    while let Some((length, _)) = out.get(at..).and_then(header) {
        out[at + HEADER - 1] = *sequence;
        *sequence = sequence.wrapping_add(1);
        at += HEADER + length;
    }
}

/// The id that follows these rows, if theirs already count up from `sequence`.
pub fn sequence_after(chunk: &Chunk, sequence: u8) -> Option<u8> {
    let (_, first) = header(&chunk.bytes)?;
    let may_have_long_row = chunk.bytes.len() >= MAX_PAYLOAD;
    let count = if may_have_long_row { frames(&chunk.bytes).count() } else { chunk.rows };
    (first == sequence).then(|| sequence.wrapping_add(count as u8))
}

/// Where the first packet of some bytes ends.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// With its headers.
    pub length: usize,
    pub sequence: u8,
    pub next_sequence: u8,
}

impl Span {
    #[inline]
    pub fn of(bytes: &[u8], limit: usize) -> Decoded<Option<Self>> {
        let Some((_, sequence)) = header(bytes) else { return Ok(None) };
        let (mut span, mut payload) = (Self { length: 0, sequence, next_sequence: sequence }, 0);
        while let Some((length, id)) = bytes.get(span.length..).and_then(header) {
            payload += length;
            if payload > limit {
                return Err(DecodeError::TooLarge { length: payload, limit });
            }
            if id != span.next_sequence {
                return Err(OUT_OF_ORDER);
            }
            span.length += HEADER + length;
            span.next_sequence = id.wrapping_add(1);
            if length < MAX_PAYLOAD {
                return Ok((span.length <= bytes.len()).then_some(span));
            }
        }
        Ok(None)
    }
}

pub(super) const OUT_OF_ORDER: DecodeError = DecodeError::Invalid("packets are out of order");

/// The payloads of a run of whole packets.
pub(super) fn payloads(mut packets: &[u8]) -> Decoded<Vec<Cow<'_, [u8]>>> {
    let mut payloads = Vec::new();
    while !packets.is_empty() {
        let span = Span::of(packets, usize::MAX)?;
        let packet = span.and_then(|span| packets.split_off(..span.length));
        payloads.push(payload(packet.ok_or(DecodeError::Truncated("a packet"))?));
    }
    Ok(payloads)
}

/// The payload of exactly one packet. Only one of several frames is copied.
fn payload(packet: &[u8]) -> Cow<'_, [u8]> {
    match packet.get(HEADER..) {
        Some(payload) if payload.len() < MAX_PAYLOAD => payload.into(),
        _ => frames(packet).map(|(_, part)| part).collect::<Vec<_>>().concat().into(),
    }
}

fn frames(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    iter::from_fn(move || {
        let (length, sequence) = header(bytes)?;
        Some((sequence, bytes.split_off(..HEADER + length)?.get(HEADER..)?))
    })
}

#[inline]
fn header(bytes: &[u8]) -> Option<(usize, u8)> {
    let &[a, b, c, sequence] = bytes.first_chunk()?;
    Some((u32::from_le_bytes([a, b, c, 0]) as usize, sequence))
}

fn next_header(length: usize, sequence: &mut u8) -> [u8; HEADER] {
    let [a, b, c, ..] = length.to_le_bytes();
    let header = [a, b, c, *sequence];
    *sequence = sequence.wrapping_add(1);
    header
}
