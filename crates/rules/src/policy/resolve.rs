//! From properties to a policy: a property beats the layer, which beats the environment.
//! The exception is `dev`, in which every layer evolves freely.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Environment, Evolution, Layer, Policy, PolicyError, Properties, Validation, after_prefix,
    choices::parse_bool,
    keys::{
        self, AUTO_MERGE, EVOLUTION, KEYS, MAX_COLUMNS, REQUIRE_TICKET, VALIDATION, VALIDATION_ENABLED, unknown_key,
    },
    lookup,
};

/// Where a setting's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SettingSource {
    Property,
    Layer,
    Environment,
    Default,
    /// A `delta.schema.*` key that the table carries.
    DeltaAlias,
}

impl fmt::Display for SettingSource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Property => "property",
            Self::Layer => "layer",
            Self::Environment => "environment",
            Self::Default => "default",
            Self::DeltaAlias => "delta alias",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Setting {
    pub key: &'static str,
    pub value: Option<String>,
    pub origin: SettingSource,
}

impl Policy {
    pub fn from_properties(properties: &Properties) -> Result<Self, PolicyError> {
        Resolution::of(properties).checked().map(|resolution| resolution.policy)
    }

    /// The policy without the properties that cannot be read, so that a damaged one can still be repaired.
    pub fn from_readable_properties(properties: &Properties) -> Self {
        Resolution::of(properties).policy
    }

    /// Every setting, with where its value comes from.
    pub fn explain(properties: &Properties) -> Result<Vec<Setting>, PolicyError> {
        let resolution = Resolution::of(properties).checked()?;
        let setting = |key: &keys::Key| Setting {
            key: key.name,
            value: (key.show)(&resolution.policy),
            origin: resolution.origin(key.name),
        };
        Ok(KEYS.iter().map(setting).collect())
    }
}

#[derive(Default)]
struct Resolution {
    policy: Policy,
    origins: BTreeMap<&'static str, SettingSource>,
    errors: Vec<PolicyError>,
}

impl Resolution {
    fn of(properties: &Properties) -> Self {
        let mut resolution = Self::default();
        resolution.read_properties(properties);
        if resolution.policy.environment == Some(Environment::Dev) {
            resolution.preset(EVOLUTION, SettingSource::Environment, |policy| policy.evolution = Evolution::Auto);
        }
        resolution.apply_layer();
        resolution.apply_environment();
        resolution.apply_delta_aliases(properties);
        resolution
    }

    fn checked(mut self) -> Result<Self, PolicyError> {
        if !self.errors.is_empty() {
            return Err(self.errors.swap_remove(0));
        }
        if (self.policy.evolution, self.policy.validation) == (Evolution::Frozen, Validation::Lenient) {
            return Err(PolicyError::LenientFrozen);
        }
        Ok(self)
    }

    fn origin(&self, key: &str) -> SettingSource {
        self.origins.get(key).copied().unwrap_or(SettingSource::Default)
    }

    fn read_properties(&mut self, properties: &Properties) {
        let misspelt = |name: &&String| after_prefix(name, "lakegate.").is_some() && keys::find(name).is_none();
        self.errors.extend(properties.keys().filter(misspelt).map(|name| unknown_key(name)));
        for key in KEYS {
            match lookup(properties, key.name).map(|text| (key.read)(&mut self.policy, text)) {
                Some(Ok(())) => _ = self.origins.insert(key.name, SettingSource::Property),
                Some(Err(problem)) => self.errors.push(PolicyError::BadValue { key: key.name.into(), problem }),
                None => {}
            }
        }
    }

    /// Sets what nothing stronger has set.
    fn preset(&mut self, key: &'static str, origin: SettingSource, set: impl FnOnce(&mut Policy)) {
        self.origins.entry(key).or_insert_with(|| {
            set(&mut self.policy);
            origin
        });
    }

    fn apply_layer(&mut self) {
        let Some(layer) = self.policy.layer else { return };
        let (evolution, validation) = match layer {
            Layer::Ods => (Evolution::Auto, Validation::Lenient),
            Layer::Dwd => (Evolution::Review, Validation::Strict),
            Layer::Dws | Layer::Ads => (Evolution::Frozen, Validation::Strict),
        };
        self.preset(EVOLUTION, SettingSource::Layer, |policy| policy.evolution = evolution);
        self.preset(VALIDATION, SettingSource::Layer, |policy| policy.validation = validation);
        if layer == Layer::Ods {
            self.preset(MAX_COLUMNS, SettingSource::Layer, |policy| policy.max_columns = 1000);
        }
    }

    fn apply_environment(&mut self) {
        let Some(environment) = self.policy.environment else { return };
        self.preset(EVOLUTION, SettingSource::Environment, |policy| policy.evolution = Evolution::Review);
        if environment == Environment::Prod {
            self.preset(VALIDATION, SettingSource::Environment, |policy| policy.validation = Validation::Strict);
            self.preset(REQUIRE_TICKET, SettingSource::Environment, |policy| policy.require_ticket = true);
        }
    }

    /// An alias beats a preset. Beside the `lakegate.*` key that it stands for, the tighter of the two applies.
    fn apply_delta_aliases(&mut self, properties: &Properties) {
        if let Some(merges) = self.flag(properties, AUTO_MERGE) {
            let applies = if merges {
                self.origin(EVOLUTION) != SettingSource::Property
            } else {
                !self.policy.evolution.is_guarded()
            };
            if applies {
                self.policy.evolution = if merges { Evolution::Auto } else { Evolution::Ddl };
                self.origins.insert(EVOLUTION, SettingSource::DeltaAlias);
            }
        }
        if let Some(strict) = self.flag(properties, VALIDATION_ENABLED)
            && (strict || self.origin(VALIDATION) != SettingSource::Property)
        {
            self.policy.validation = if strict { Validation::Strict } else { Validation::Lenient };
            self.origins.insert(VALIDATION, SettingSource::DeltaAlias);
        }
    }

    fn flag(&mut self, properties: &Properties, key: &str) -> Option<bool> {
        let parsed = parse_bool(lookup(properties, key)?);
        parsed.map_err(|problem| self.errors.push(PolicyError::BadValue { key: key.into(), problem })).ok()
    }
}
