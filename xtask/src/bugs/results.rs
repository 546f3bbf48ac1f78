//! The benchmark's results as a table, as ratios and as a plot.

use anyhow::Result;
use plotters::prelude::*;

use super::Search;
use crate::checkout::{geometric_mean, table};

pub struct Results<'a> {
    pub names: &'a [&'a str],
    pub searches: &'a [Search],
    /// For each bug and search, the median CPU seconds, or `None` for a time-out.
    pub medians: Vec<Vec<Option<f64>>>,
    /// The seconds after which a search times out.
    pub limit: &'a dyn Fn(Search) -> f64,
}

impl Results<'_> {
    pub fn of(&self, search: Search) -> impl Iterator<Item = Option<f64>> {
        let column = self.searches.iter().position(|&one| one == search);
        self.medians.iter().filter_map(move |row| Some(row[column?]))
    }

    pub fn text(&self) -> String {
        let header: Vec<_> = ["Bug (CPU seconds)"]
            .into_iter()
            .chain(self.searches.iter().map(|search| search.name()))
            .collect();
        let cell = |median: &Option<f64>| {
            median.map_or("time-out".into(), |seconds| format!("{seconds:.3}"))
        };
        let rows = self.names.iter().zip(&self.medians).map(|(name, row)| {
            [name.to_string()].into_iter().chain(row.iter().map(cell)).collect()
        });
        let total = |label: &str, of: &dyn Fn(Search) -> String| {
            [label.into()]
                .into_iter()
                .chain(self.searches.iter().map(|&search| of(search)))
                .collect()
        };
        let seconds =
            |search| self.of(search).map(move |median| median.unwrap_or((self.limit)(search)));
        let mean = |search| geometric_mean(seconds(search));
        let totals = [
            total("**found**", &|search| self.of(search).flatten().count().to_string()),
            total("**geometric mean**", &|search| format!("{:.3}", mean(search))),
        ];
        let mut text = table(&header, rows.chain(totals));
        let has_baseline = self.searches.contains(&Search::PlainWithSeeds);
        for ours in [Search::Structured, Search::Properties].into_iter().filter(|_| has_baseline) {
            let pairs = seconds(Search::PlainWithSeeds).zip(seconds(ours));
            let mut ratios: Vec<_> = pairs.map(|(theirs, ours)| theirs / ours).collect();
            ratios.sort_by(f64::total_cmp);
            let median = ratios[(ratios.len() - 1) / 2].midpoint(ratios[ratios.len() / 2]);
            let by_both: Vec<_> = self
                .of(Search::PlainWithSeeds)
                .zip(self.of(ours))
                .filter_map(|(theirs, ours)| Some(theirs? / ours?))
                .collect();
            text += &format!(
                "\n\n{}: {:.1}x sooner than the seeded baseline in the geometric mean and {median:.1}x in the median, with a time-out as {} s; {:.1}x over the {} bugs that both find.",
                ours.name(),
                mean(Search::PlainWithSeeds) / mean(ours),
                (self.limit)(Search::PlainWithSeeds),
                geometric_mean(by_both.iter().copied()),
                by_both.len(),
            );
        }
        text
    }

    /// Bugs found against time, as SVG.
    pub fn plot(&self) -> Result<String> {
        const EARLIEST: f64 = 0.01;
        let colours = [
            RGBColor(140, 140, 140),
            RGBColor(213, 94, 0),
            RGBColor(0, 114, 178),
            RGBColor(0, 158, 115),
        ];
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (760, 400)).into_drawing_area();
        area.fill(&WHITE)?;
        let mut layout = ChartBuilder::on(&area);
        layout.margin(16).x_label_area_size(44).y_label_area_size(48);
        let mut chart = layout.build_cartesian_2d(
            (EARLIEST..(self.limit)(Search::Structured)).log_scale(),
            0..self.names.len() + 1,
        )?;
        let font = ("sans-serif", 16);
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(font)
            .x_label_formatter(&|seconds| format!("{seconds}"))
            .x_desc("CPU seconds")
            .y_desc("Bugs found")
            .draw()?;
        let drawn = Search::ALL.into_iter().zip(colours);
        for (search, colour) in drawn.filter(|(search, _)| self.searches.contains(search)) {
            let mut times: Vec<_> =
                self.of(search).flatten().map(|seconds| seconds.max(EARLIEST)).collect();
            times.sort_by(f64::total_cmp);
            let steps =
                times.iter().zip(0..).flat_map(|(&time, found)| [(time, found), (time, found + 1)]);
            let style = colour.stroke_width(2);
            chart
                .draw_series(LineSeries::new(
                    steps.chain([((self.limit)(search), times.len())]),
                    style,
                ))?
                .label(search.name())
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        chart
            .configure_series_labels()
            .position(SeriesLabelPosition::MiddleRight)
            .background_style(WHITE)
            .label_font(font)
            .draw()?;
        drop(chart);
        drop(area);
        Ok(svg)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_counts_as_the_limit_in_one_ratio_and_not_at_all_in_the_other() {
        let row = |baseline| vec![None, baseline, Some(0.1), Some(0.1)];
        let medians = vec![row(Some(0.4)), row(None)];
        let results =
            Results { names: &["a", "b"], searches: &Search::ALL, medians, limit: &|_| 10.0 };
        assert!(
            results.text().contains("20.0x sooner") && results.text().contains("4.0x over the 1")
        );
        assert!(results.text().contains("52.0x in the median"));
        assert!(results.plot().unwrap().contains("Bugs found"));
    }
}
