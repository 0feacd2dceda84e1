"""Rewrites values.json: samples, and what other packages make of them. Run it by hand.

It needs SciPy, scikit-learn and hyppo, and Rscript with minerva, acepack and energy.
"""

import json
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np

FROM_R = """
d <- read.csv(commandArgs(TRUE)[1]); x <- d$x; y <- d$y
say <- function(name, package, call) {
  value <- eval(parse(text = call))
  source <- paste0("R ", package, " ", packageVersion(package), ": ", call)
  cat(name, source, format(value, digits = 17), sep = "\\t"); cat("\\n")
}
for (name in c("MIC", "MAS", "MEV", "MCN")) {
  say(tolower(name), "minerva", paste0("minerva::mine(x, y)$", name))
}
say("mcn epsilon=0", "minerva", "minerva::mine(x, y, eps = 0)$MCN")
say("mic alpha=0.7 c=2", "minerva", "minerva::mine(x, y, alpha = 0.7, C = 2)$MIC")
say("tic", "minerva", "minerva::mine(x, y)$TIC")
both <- 'max(minerva::mine(x, y, est = "mic_e")$%s, minerva::mine(y, x, est = "mic_e")$%s)'
say("mic_e", "minerva", sprintf(both, "MIC", "MIC"))
say("tic_e", "minerva", sprintf(both, "TIC", "TIC"))
say("cca of vectors", "stats", "cancor(cbind(x, d$z), cbind(y, d$w))$cor[1]")
say("energy", "energy", "energy::edist(c(x, y), c(length(x), length(y)))[1] * 2 / length(x)")
if (!anyDuplicated(x) && !anyDuplicated(y)) {
  say("ace", "acepack", "with(acepack::ace(x, y), cor(tx, ty))")
  say("ace of a vector", "acepack", "with(acepack::ace(cbind(x, d$z), y), cor(rowSums(tx), ty))")
}
"""


def samples():
    rng = np.random.default_rng(0)
    for name, n, digits, strength in [
        ("curve", 150, 7, 1),
        ("independent", 90, 7, 0),
        ("ties", 120, 0, 1),
        ("short", 23, 7, 1),
    ]:
        x, z, w, noise = 2 * rng.normal(size=(4, n))
        y = strength * (x * x / 2 + z) + noise
        yield name, dict(zip("xyzw", np.round([x, y, z, w], digits), strict=True))


def from_r(columns):
    with tempfile.TemporaryDirectory() as folder:
        table, script = Path(folder, "sample.csv"), Path(folder, "peers.R")
        cells = np.transpose(list(columns.values()))
        np.savetxt(table, cells, "%.17g", ",", header=",".join(columns), comments="")
        script.write_text(FROM_R)
        lines = subprocess.check_output(["Rscript", script, table], text=True).splitlines()
    return [line.split("\t") for line in lines]


def from_python(x, y):
    from hyppo.independence import Hsic
    from scipy import stats
    from sklearn import feature_selection, metrics

    def source(package, call):
        return f"{package} {version(package)}: {call}"

    for name, test in [
        ("pearson", "pearsonr"),
        ("spearman", "spearmanr"),
        ("kendall", "kendalltau"),
    ]:
        yield name, source("scipy", f"stats.{test}(x, y)"), getattr(stats, test)(x, y).statistic
    call = "metrics.mutual_info_score(x > 0, y > 1)"
    yield "mi of categories", source("scikit-learn", call), metrics.mutual_info_score(x > 0, y > 1)
    if len(set(x)) == len(set(y)) == len(x):
        yield "xi", source("scipy", "stats.chatterjeexi(x, y)"), stats.chatterjeexi(x, y).statistic
        call, (value,) = "(x, y)", feature_selection.mutual_info_regression(x[:, None], y)
        yield "mi", source("scikit-learn", "mutual_info_regression" + call), value
        call, (value,) = "(x, y > 1)", feature_selection.mutual_info_classif(x[:, None], y > 1)
        yield "mi of classes", source("scikit-learn", "mutual_info_classif" + call), value
        value = Hsic().statistic(x[:, None], y[:, None])
        yield "hsic", source("hyppo", "Hsic().statistic(x, y)"), value


def main():
    sources, lines = {}, []
    for name, columns in samples():
        found = [*from_r(columns), *from_python(columns["x"], columns["y"])]
        sources |= {statistic: source for statistic, source, _ in found}
        values = {statistic: float(value) for statistic, _, value in found}
        entry = {"values": values} | {label: cells.tolist() for label, cells in columns.items()}
        fields = ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in entry.items())
        lines.append(f' "{name}": {{\n{fields}\n }}')
    body = ",\n".join(lines)
    text = f'{{"sources": {json.dumps(sources, indent=1)},\n"samples": {{\n{body}\n}}}}\n'
    Path(__file__).with_name("values.json").write_text(text)


if __name__ == "__main__":
    main()
