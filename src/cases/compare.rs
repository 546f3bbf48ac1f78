//! Sets a prediction beside the decoder's verdict. Nothing that makes a prediction imports this.

use super::case::Prediction;
use crate::kafka::catalogue::Defect;
use crate::kafka::verdict::{Difference, Verdict};

impl Prediction {
    /// Where `verdict` first departs from the prediction.
    pub fn compare(&self, verdict: &Verdict) -> Option<Difference> {
        if self.defect != verdict.defect() {
            let shown = |defect: Option<Defect>| match defect {
                Some(defect @ Defect { cause: Some(cause), .. }) => {
                    format!("{} from {cause} ({defect})", defect.id)
                }
                Some(defect) => format!("{} ({defect})", defect.id),
                None => "none".into(),
            };
            return Some(Difference::new("error", shown(self.defect), shown(verdict.defect())));
        }
        let unnoticed = self.quirk.filter(|&quirk| !verdict.quirks.contains(quirk));
        Difference::in_records(&self.records, &verdict.records)
            .or_else(|| Difference::in_next_offset(self.next_offset, verdict.next_offset))
            .or_else(|| Some(Difference::new("quirk", unnoticed?, format!("{:?}", verdict.quirks))))
    }
}
