//! The reasons for which garbage collection spares an object.

/// Why garbage collection spares an object. The rules are tried in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    StillConfigured,
    InAnotherEnvironment,
    MayBeConfigured,
    LookedUp,
    OtherTag,
    AlreadyDeleting,
    OwnedByController,
    Kept,
    NotWrittenByUs,
    AmbiguousNamespace,
    OutsideNamespace,
    UnknownOrigin,
    HoldsConfigured,
    HoldsData,
}

impl SkipReason {
    /// Gives the words that follow "is not collected:" in a message about the object.
    pub fn reason(self) -> &'static str {
        match self {
            Self::StillConfigured => "it is in the config",
            Self::InAnotherEnvironment => "another environment of this run has it",
            Self::MayBeConfigured => "an object that is skipped for its unknown kind may stand for it",
            Self::LookedUp => "a chart looks it up, and may leave it out only because it exists",
            Self::OtherTag => "it does not carry our tag",
            Self::AlreadyDeleting => "it is being deleted already",
            Self::OwnedByController => "a controller owns it",
            Self::Kept => "it is marked to be kept",
            Self::NotWrittenByUs => {
                "it has no last-applied annotation that names it, so its tag was inherited or copied"
            }
            Self::AmbiguousNamespace => {
                "its last-applied annotation names no namespace, and it lies outside the config's and that of -n"
            }
            Self::UnknownOrigin => {
                "Tanka may have deployed it from another repository, since it lies outside the config's namespaces; --take-tag would delete it"
            }
            Self::OutsideNamespace => "the run is limited to one namespace",
            Self::HoldsConfigured => "deleting it would delete objects that are still in the config",
            Self::HoldsData => "it holds data; --allow-data-loss would delete it",
        }
    }

    /// Whether the user most likely expects the object to be deleted, and so must be told that it stays.
    pub fn deserves_warning(self) -> bool {
        matches!(
            self,
            Self::AmbiguousNamespace | Self::UnknownOrigin | Self::HoldsConfigured | Self::HoldsData
        )
    }
}
