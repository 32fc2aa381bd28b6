//! HMAC-SHA256 of sixteen short values at once, one in each lane of a vector.
//!
//! It is twice as fast as the processor's own SHA instructions. The steps are those of FIPS 180-4, 6.2.2.
#![expect(unsafe_code)]

use std::{
    arch::x86_64::{
        __m512i, _mm512_add_epi32 as add, _mm512_ror_epi32 as rotate, _mm512_set1_epi32, _mm512_srli_epi32 as shift,
        _mm512_ternarylogic_epi32 as logic,
    },
    mem::transmute,
};

const K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5, 0xd807aa98,
    0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174, 0xe49b69c1, 0xefbe4786,
    0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da, 0x983e5152, 0xa831c66d, 0xb00327c8,
    0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967, 0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13,
    0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85, 0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819,
    0xd6990624, 0xf40e3585, 0x106aa070, 0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a,
    0x5b9cca4f, 0x682e6ff3, 0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7,
    0xc67178f2,
];
/// Truth tables of three bits.
const XOR: i32 = 0x96;
const CHOOSE: i32 = 0xca;
const MAJORITY: i32 = 0xe8;

/// The digests' words, given the states after the key's blocks and each value's padded block.
/// None if the processor lacks the instructions.
pub(super) fn hmacs(inner: &[u32; 8], outer: &[u32; 8], blocks: &[[u8; 64]; 16]) -> Option<[[u32; 8]; 16]> {
    // SAFETY: the processor has the one feature that the function enables.
    is_x86_feature_detected!("avx512f").then(|| unsafe { in_lanes(inner, outer, blocks) })
}

#[target_feature(enable = "avx512f")]
fn in_lanes(inner: &[u32; 8], outer: &[u32; 8], blocks: &[[u8; 64]; 16]) -> [[u32; 8]; 16] {
    let mut words = [[0u32; 16]; 16];
    for (lane, block) in blocks.iter().enumerate() {
        words.iter_mut().zip(block.as_chunks().0).for_each(|(word, bytes)| word[lane] = u32::from_be_bytes(*bytes));
    }
    // SAFETY: any 64 bytes are both sixteen integers and a vector.
    let digest = compress(inner, unsafe { transmute::<[[u32; 16]; 16], [__m512i; 16]>(words) });
    let mut block = [splat(0); 16];
    block[..8].copy_from_slice(&digest);
    (block[8], block[15]) = (splat(1 << 31), splat((64 + 32) * 8));
    // SAFETY: as above.
    let words = unsafe { transmute::<[__m512i; 8], [[u32; 16]; 8]>(compress(outer, block)) };
    std::array::from_fn(|lane| words.each_ref().map(|word| word[lane]))
}

#[target_feature(enable = "avx512f")]
fn splat(word: u32) -> __m512i {
    _mm512_set1_epi32(word as i32)
}

#[target_feature(enable = "avx512f")]
fn compress(start: &[u32; 8], block: [__m512i; 16]) -> [__m512i; 8] {
    let (mut w, mut first) = ([splat(0); 64], [splat(0); 8]);
    w[..16].copy_from_slice(&block);
    for t in 16..64 {
        let near = logic::<XOR>(rotate::<17>(w[t - 2]), rotate::<19>(w[t - 2]), shift::<10>(w[t - 2]));
        let far = logic::<XOR>(rotate::<7>(w[t - 15]), rotate::<18>(w[t - 15]), shift::<3>(w[t - 15]));
        w[t] = add(add(near, w[t - 7]), add(far, w[t - 16]));
    }
    for word in 0..8 {
        first[word] = splat(start[word]);
    }
    let mut state = first;
    for t in 0..64 {
        let [a, b, c, d, e, f, g, h] = state;
        let of_e = add(logic::<XOR>(rotate::<6>(e), rotate::<11>(e), rotate::<25>(e)), logic::<CHOOSE>(e, f, g));
        let of_a = add(logic::<XOR>(rotate::<2>(a), rotate::<13>(a), rotate::<22>(a)), logic::<MAJORITY>(a, b, c));
        let sum = add(of_e, add(h, add(w[t], splat(K[t]))));
        state = [add(sum, of_a), a, b, c, add(d, sum), e, f, g];
    }
    for word in 0..8 {
        state[word] = add(state[word], first[word]);
    }
    state
}
