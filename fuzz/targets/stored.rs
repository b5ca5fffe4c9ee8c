//! A model, a profile, a sample or a baseline is refused, or else it can be used.

#![no_main]

use bartizan_detect::Detector;
use bartizan_ml::ModelFile;
use bartizan_pages::{Baseline, Page, PageCnn, PageModel};
use bartizan_profile::{Check, Head, Learner, Profile};
use bartizan_request::{Field, Place};
use safetensors::{Dtype, SafeTensors};

const TEXT: &str = "<p>Hacked by <a href=//a.example>1' or 1=1 --</a>";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = ModelFile::from_bytes(bytes, Detector::KIND, Detector::VERSION);
    if let Ok(mut baseline) = Baseline::from_bytes(bytes) {
        baseline.judge(&PageModel::embedded(), &Page::parse(TEXT), 200, "");
        baseline.learn(&Page::parse(TEXT), "");
    }
    let Some(file) = without_checksum(bytes) else { return };
    if let Ok(detector) = Detector::from_file(&file) {
        detector.examine(&Field::of_value(TEXT.repeat(9).as_bytes()), 0.0, &mut drop);
    }
    _ = PageCnn::from_file(&file).map(|model| model.judge(TEXT));
    _ = PageModel::from_file(&file).map(|model| model.judge(&Page::parse(TEXT)));
    let sealed = file.to_bytes();
    _ = Profile::from_bytes(&sealed).map(check);
    _ = Learner::from_bytes(&sealed).map(|mut learner| {
        learner.merge(learner.clone());
        check(learner.profile());
    });
});

/// The checksum would stop every mutation, but not someone who writes a file on purpose.
fn without_checksum(bytes: &[u8]) -> Option<ModelFile> {
    let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
    let about: serde_json::Value = header.metadata().as_ref()?.values().next()?.parse().ok()?;
    let version = about["version"].as_u64()? as u32;
    let mut file =
        ModelFile::new(about["kind"].as_str()?, version, about["architecture"].as_str()?);
    file.set_settings(&about["settings"]);
    for (name, tensor) in SafeTensors::deserialize(bytes).ok()?.tensors() {
        let (shape, data) = (tensor.shape(), tensor.data());
        let floats = data.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        let steps = data.as_chunks().0.iter().copied().map(i16::from_le_bytes);
        match tensor.dtype() {
            Dtype::U8 => file.put(&name, shape, data),
            Dtype::F32 => file.put(&name, shape, &floats.collect::<Vec<_>>()),
            Dtype::I16 => file.put(&name, shape, &steps.collect::<Vec<_>>()),
            _ => return None,
        }
    }
    Some(file)
}

fn check(profile: Profile) {
    for site in profile.overview() {
        for endpoint in site.endpoints.iter().map(|endpoint| &endpoint.id) {
            let (host, target) = (endpoint.site.as_bytes(), endpoint.route.as_bytes());
            let mut check = Check::new(&profile, Head { host, method: &endpoint.method, target });
            for value in ["new", "12", TEXT] {
                check.parameter(Place::Query, b"sort", value.as_bytes());
            }
            check.finish(|_| false);
        }
    }
}
