//! `UnicodeScript`.

use std::{collections::HashMap, sync::LazyLock};

use grapline_ir::Tensor;
use unicode_script::UnicodeScript;

use crate::{Call, error::Result};

/// ISO 15924 names in the order of ICU's `UScriptCode`. A dash is a code that no character has.
const SCRIPTS: &str = "\
    Zyyy Zinh Arab Armn Beng Bopo Cher Copt Cyrl Dsrt Deva Ethi Geor Goth Grek Gujr Guru Hani Hang Hebr Hira Knda \
    Kana Khmr Laoo Latn Mlym Mong Mymr Ogam Ital Orya Runr Sinh Syrc Taml Telu Thaa Thai Tibt Cans Yiii Tglg Hano \
    Buhd Tagb Brai Cprt Limb Linb Osma Shaw Tale Ugar - Bugi Glag Khar Sylo Talu Tfng Xpeo Bali Batk - Brah Cham - - \
    - - Egyp - - - Hmng Hung - Java Kali - - Lepc Lina Mand - Mero Nkoo Orkh Perm Phag Phnx Plrd - - - - - - Vaii - \
    Xsux - Zzzz Cari - Lana Lyci Lydi Olck Rjng Saur Sgnw Sund - Mtei Armi Avst Cakm - Kthi Mani Phli Phlp - Prti \
    Samr Tavt - - Bamu Lisu - Sarb Bass Dupl Elba Gran - - Mend Merc Narb Nbat Palm Sind Wara - - Mroo Nshu Shrd \
    Sora Takr Tang - Hluw Khoj Tirh Aghb Mahj Ahom Hatr Modi Mult Pauc Sidd Adlm Bhks Marc Newa Osge - - - Gonm Soyo \
    Zanb Dogr Gong Maka Medf Rohg Sogd Sogo Elym Hmnp Nand Wcho Chrs Diak Kits Yezi Cpmn Ougr Tnsa Toto Vith Kawi \
    Nagm - Gara Gukh Krai Onao Sunu Todr Tutg";
const UNKNOWN: i32 = 103;
const INVALID: i32 = -1;

static CODES: LazyLock<HashMap<&str, i32>> = LazyLock::new(|| SCRIPTS.split(' ').zip(0..).collect());

pub(crate) fn script(call: &Call) -> Result<Tensor> {
    call.charge(call.inputs[0].count(), 32)?;
    let script = |code: i64| match char::from_u32(code as u32) {
        Some(character) => CODES.get(character.script().short_name()).copied().unwrap_or(UNKNOWN),
        None if (0..=char::MAX as i64).contains(&code) => UNKNOWN,
        None => INVALID,
    };
    Ok(Tensor::new(call.inputs[0].shape(), call.ints(0)?.into_iter().map(script).collect()))
}
