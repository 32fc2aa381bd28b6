//! Parquet's two ways to pack integers into bits.

const GROUP: usize = 8;
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

pub(super) fn bit_width(largest: u64) -> usize {
    (u64::BITS - largest.leading_zeros()) as usize
}

/// Filled up with zeros if there are fewer.
#[inline(always)]
pub(super) fn first_bytes<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}

fn write_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn write_zigzag(value: i64, out: &mut Vec<u8>) {
    write_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// The hybrid of runs and packed bits. A value above `largest` stands for that.
///
/// No group is padded, so that what one call writes may be followed by the next.
pub(super) fn write_hybrid(values: &[u16], largest: u16, out: &mut Vec<u8>) {
    let (mut written, mut at) = (0, 0);
    // A shorter run would save less than its header and the next one cost.
    while let Some(ahead) = values[at..].first_chunk::<{ 2 * GROUP }>() {
        if !all_are(ahead, ahead[0]) {
            at += GROUP;
            continue;
        }
        write_groups(values[written..at].as_chunks().0, largest, out);
        let length = run_length(&values[at..]);
        write_run(ahead[0], length, largest, out);
        at += length;
        written = at;
    }
    let (groups, rest) = values[written..].as_chunks();
    write_groups(groups, largest, out);
    rest.chunk_by(u16::eq).for_each(|run| write_run(run[0], run.len(), largest, out));
}

/// It has no early exit, so that it compiles to vector instructions.
#[inline(always)]
fn all_are<const N: usize>(values: &[u16; N], wanted: u16) -> bool {
    values.iter().fold(0, |differences, value| differences | (value ^ wanted)) == 0
}

fn run_length(values: &[u16]) -> usize {
    let whole = 32 * values.as_chunks::<32>().0.iter().take_while(|chunk| all_are(chunk, values[0])).count();
    whole + values[whole..].iter().take_while(|value| **value == values[0]).count()
}

pub(super) fn write_run(value: u16, length: usize, largest: u16, out: &mut Vec<u8>) {
    write_varint((length as u64) << 1, out);
    out.extend_from_slice(&value.min(largest).to_le_bytes()[..bit_width(largest.into()).div_ceil(8)]);
}

fn write_groups(groups: &[[u16; GROUP]], largest: u16, out: &mut Vec<u8>) {
    if groups.is_empty() {
        return;
    }
    write_varint((groups.len() as u64) << 1 | 1, out);
    let (width, start) = (bit_width(largest.into()), out.len());
    out.resize(start + groups.len() * width + size_of::<u128>(), 0);
    let half = |values: &[u16]| values.iter().rev().fold(0, |bits, it| bits << width | u64::from(*it.min(&largest)));
    for (index, group) in groups.iter().enumerate() {
        let bits = u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width);
        out[start + index * width..][..size_of::<u128>()].copy_from_slice(&bits.to_le_bytes());
    }
    out.truncate(start + groups.len() * width);
}

/// `DELTA_BINARY_PACKED`. Differences of 32-bit values wrap in 32 bits, since readers take no wider ones.
pub(super) fn write_deltas(values: &[i64], is_32_bit: bool, out: &mut Vec<u8>) {
    [BLOCK, BLOCK / MINIBLOCK, values.len()].into_iter().for_each(|count| write_varint(count as u64, out));
    write_zigzag(values[0], out);
    let spare_bits = if is_32_bit { 32 } else { 0 };
    for (before, block) in values.chunks(BLOCK).zip(values[1..].chunks(BLOCK)) {
        let mut deltas = [0; BLOCK];
        for (delta, (value, before)) in deltas.iter_mut().zip(block.iter().zip(before)) {
            *delta = value.wrapping_sub(*before) << spare_bits >> spare_bits;
        }
        let least = deltas[..block.len()].iter().copied().min().unwrap_or_default();
        deltas[..block.len()].iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least));
        write_zigzag(least, out);
        let miniblocks = deltas.as_chunks::<MINIBLOCK>().0;
        let widths: [usize; BLOCK / MINIBLOCK] =
            std::array::from_fn(|at| bit_width(miniblocks[at].iter().fold(0, |bits, delta| bits | *delta as u64)));
        out.extend(widths.map(|width| width as u8));
        for (miniblock, width) in miniblocks.iter().zip(widths).filter(|(_, width)| *width > 0) {
            write_miniblock(miniblock, width, out);
        }
    }
}

fn write_miniblock(deltas: &[i64; MINIBLOCK], width: usize, out: &mut Vec<u8>) {
    let mut words = [0u64; MINIBLOCK + 1];
    for (index, &delta) in deltas.iter().enumerate() {
        let (word, bit) = (index * width / 64, index * width % 64);
        words[word] |= (delta as u64) << bit;
        words[word + 1] = delta as u64 >> 1 >> (63 - bit);
    }
    out.extend_from_slice(&words.map(u64::to_le_bytes).as_flattened()[..MINIBLOCK * width / 8]);
}
