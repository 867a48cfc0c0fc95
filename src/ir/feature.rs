//! Which [`Feature`]s a declaration uses. Lowering asks of each as it reads it, and retargeting of a whole module.

use super::{Datum, FuncDef, Initializer, Section, SourceFile, Symbol, VarType};
use crate::Context;
use crate::isa::{Feature, FuncKind, Linkage};
use crate::syntax::tokenize;

impl FuncDef {
    /// Those of its header, apart from its directives and the types of its parameters.
    pub(crate) fn features(&self) -> impl Iterator<Item = Feature> {
        let is_large = self.is_kernel()
            && self.linkage != Linkage::Extern
            && self.param_bytes() > Feature::SMALL_PARAM_BYTES;
        Feature::of_qualifiers(self.linkage, &self.attributes)
            .chain(self.params.last().and_then(|(_, last)| last.ty.feature_as_last_param()))
            .chain(is_large.then_some(Feature::LargeParams))
    }
}

impl VarType {
    pub(crate) fn feature_as_last_param(&self) -> Option<Feature> {
        matches!(self.dimensions.first(), Some(None | Some(0))).then_some(Feature::UnsizedParam)
    }
}

impl Initializer {
    pub(crate) fn features(&self, cx: &Context) -> impl Iterator<Item = Feature> {
        let addresses =
            self.leaves().filter_map(|it| if let Self::Address(it) = it { Some(it) } else { None });
        addresses.flat_map(|address| {
            let is_kernel =
                matches!(address.symbol, Symbol::Func(it) if cx.func_kind(it) == FuncKind::Kernel);
            let generic = address.is_generic.then_some(Feature::GenericInitializer);
            let mask = address.mask.map(|_| Feature::MaskInitializer);
            [mask, generic, is_kernel.then_some(Feature::KernelInitializer)].into_iter().flatten()
        })
    }
}

impl SourceFile {
    pub(crate) fn feature(&self) -> Option<Feature> {
        self.timestamp.map(|_| Feature::FileTimestamp)
    }
}

impl Section {
    pub(crate) fn features(&self) -> impl Iterator<Item = Feature> {
        let (whole, data) = match self {
            Self::Debug { data, .. } => (None, &data[..]),
            Self::IntermediateSource(_) => (Some(Feature::IntermediateSource), &[][..]),
            Self::Metadata(text) if tokenize(text).any(|token| token.text == ".metadata_domain") => {
                (Some(Feature::MetadataDomain), &[][..])
            }
            Self::Metadata(_) | Self::DwarfLine(_) => (None, &[][..]),
        };
        whole.into_iter().chain(data.iter().filter_map(|datum| match datum {
            Datum::Label(_) => Some(Feature::SectionLabel),
            &Datum::Number(ty, value) => (value < 0 && ty.bits() < 64).then_some(Feature::SectionNegative),
            Datum::Address(_, address) if address.minus.is_some() => Some(Feature::SectionDifference),
            Datum::Address(_, address) => address.offset.map(|_| Feature::SectionOffset),
        }))
    }
}
