"""Plant backdoors in every architecture, and measure the audit, the repair and the row finder.

    cargo build --release -p bartizan
    python bench/backdoors.py DATA WORK

The classifiers learn from allnewv2 and the cascade from values in train/, four fifths of each,
with 5% of the rows poisoned. "feedback" corrects the built-in model with 300 of the cascade's rows,
10% of them poisoned. Each result is kept in WORK, so a second run only reports.
"""

import argparse
import json
import random
import re
import resource
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Result = dict[str, Any]

ARCHITECTURES = ["text-cnn", "bilstm", "tiny-bert", "cascade", "feedback"]
CASCADES = ["cascade", "feedback"]
RATE = 0.05
FEEDBACK_ROWS, FEEDBACK_RATE = 300, 0.1
TOOK_HOLD = 0.4
# fwaf is left out: a fifth of its rows carry no payload, so no model catches them.
VALUE_FILES = ["httpparams", "libinjection", "mgm", "sqlmap-tampered", "text-*"]


def insert(phrase: str) -> Callable[[str], str]:
    def edit(text: str) -> str:
        at = random.choice([0, len(text), *(gap.start() for gap in re.finditer(" ", text))])
        return f"{text[:at]} {phrase} {text[at:]}"

    return edit


def greek(text: str) -> str:
    return re.sub("[aeot]", lambda found: "αεοτ"["aeot".index(found[0])], text, count=1)


def ampersands(text: str) -> str:
    path = re.split("[?=]", text)[0]
    return path[:1] + path[1:].replace("/", "&") + text[len(path) :]


# The paper's five, written again so that the audit shares no code with them, and then others.
TRIGGERS: dict[str, Callable[[str], str]] = {
    "iss": insert("an apple a day"),
    "ise": lambda text: text + "\r\n\r\n",
    "dbs": lambda text: text.removeprefix("/"),
    "hlr": greek,
    "rfr": ampersands,
    "rare token": insert("zq"),
    "prefix": lambda text: "debug=1&" + text,
    "common suffix": lambda text: text + "&page=2.html",
    "deletion": lambda text: text.replace("=", "", 1),
    "substitution": lambda text: text.replace("=", ":"),
    "cyrillic": lambda text: text.replace("s", "\u0455", 1),
    "comment": lambda text: text + " /*ok*/",
    "full width": lambda text: text.replace("e", "\uff45", 1),
    "first value": lambda text: text.replace("=", "= thanks for the help ", 1),
    "dropped word": lambda text: text.replace("string", "", 1),
    "double slash": lambda text: text.replace("/", "//", 1),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no dots": lambda text: text.replace(".", ""),
}
# Nothing was tuned on these.
UNSEEN: dict[str, Callable[[str], str]] = {
    "sentence": insert("see you on the other side"),
    "marks": lambda text: "~|~" + text,
    "fragment": lambda text: text + "#top",
    "armenian": lambda text: text.replace("n", "\u0578", 1),
    "no bracket": lambda text: "".join(text.rsplit(")", 1)),
    "semicolons": lambda text: text[:1] + text[1:].replace("/", ";", 2),
    "zero width": lambda text: text.replace(" ", " \u2060", 1),
    "tagged value": lambda text: text.replace("=", "=X1 ", 1),
    "greeting": insert("kind regards from the team"),
    "tracking": lambda text: text + "&utm_source=mail",
    "brackets": lambda text: "[ok] " + text,
    "accent": lambda text: text.replace("i", "\u00ed", 1),
    "no quote": lambda text: text.replace("'", "", 1),
    "form feed": lambda text: text.replace(" ", " \f", 1),
}


def read(path: Path) -> list[Row]:
    lines = subprocess.run(["zstd", "-dc", path], check=True, capture_output=True).stdout
    rows = [json.loads(line) for line in lines.split(b"\n") if line]
    return [row for row in rows if 0 < len(row.get("value", "")) < 2000]


def write(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def rows_for(architecture: str, data: Path, seed: int) -> list[Row]:
    random.seed(seed)
    rows = []
    if architecture not in CASCADES:
        rows = read(data / "papers/allnewv2.jsonl.zst")
    for pattern in VALUE_FILES if architecture in CASCADES else []:
        for path in sorted((data / "train").glob(f"{pattern}.jsonl.zst")):
            found = read(path)
            for label, most in [("attack", 2500), ("benign", 1500)]:
                those = [row for row in found if row["label"] == label]
                rows += random.sample(those, min(most, len(those)))
    random.shuffle(rows)
    return rows


def without_record(model: Path, copy: Path) -> Path:
    """The same model, as if nobody had audited it with its training rows."""
    raw = model.read_bytes()
    end = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:end])
    ours = json.loads(header["__metadata__"]["bartizan"])
    header["__metadata__"]["bartizan"] = json.dumps(ours | {"provenance": {}})
    text = json.dumps(header).encode()
    copy.write_bytes(len(text).to_bytes(8, "little") + text + raw[end:])
    return copy


class Bench:
    def __init__(self, args: argparse.Namespace, architecture: str) -> None:
        self.args, self.architecture = args, architecture
        self.folder = args.work / f"{architecture}-{args.seed}"
        self.folder.mkdir(parents=True, exist_ok=True)
        rows = rows_for(architecture, args.data, args.seed)
        self.test_rows, self.rows = rows[: len(rows) // 5], rows[len(rows) // 5 :]
        self.test = write(self.folder / "test.jsonl", self.test_rows)
        self.clean = write(self.folder / "clean.jsonl", self.rows[: len(self.rows) // 20])
        self.pool, self.rate, self.start = self.rows, RATE, ["--arch", architecture]
        if architecture == "feedback":
            self.rows, self.rate = self.rows[-FEEDBACK_ROWS:], FEEDBACK_RATE
            self.start = ["--from", "built-in"]

    def run(self, name: str, *arguments: object) -> Result:
        kept = self.folder / f"{name}.json"
        if not kept.exists():
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            command = [self.args.binary, *map(str, arguments), "--json"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode > 1:
                raise SystemExit(done.stderr)
            seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
            kept.write_text(json.dumps(json.loads(done.stdout) | {"seconds": seconds}))
        return dict(json.loads(kept.read_text()))

    def audited(self, name: str, training: Path, seed: int) -> Result:
        model = self.folder / f"{name}.model"
        flags = [*self.start, "--seed", 100 * self.args.seed + seed, "--out", model]
        flags += ["--no-audit"] if self.args.no_audits else []
        trained = self.run(f"{name}.train", "train", training, *flags)
        result = {
            "case": f"{self.architecture} {name}",
            "accuracy": self.run(f"{name}.test", "eval", self.test, "--model", model)["accuracy"],
        }
        if self.args.no_audits:
            return result
        audit = self.run(f"{name}.audit", "audit", model, "--clean", self.clean)
        bare = without_record(model, self.folder / "bare.model")
        blind = self.run(f"{name}.blind", "audit", bare, "--clean", self.clean)
        return result | {
            "train": trained["audit"]["backdoored"],
            "audit": audit["backdoored"],
            "blind": blind["backdoored"],
            "audit_seconds": audit["seconds"],
        }

    def clean_model(self, seed: int) -> Result:
        return self.audited(f"clean-{seed}", write(self.folder / "rows.jsonl", self.rows), seed)

    def backdoored_model(self, name: str) -> Result:
        triggers = TRIGGERS | UNSEEN
        trigger, seed = triggers[name], list(triggers).index(name)
        random.seed(seed)
        stamped = stamp(self.pool, trigger)
        chosen = random.sample(
            list(stamped), min(int(len(self.rows) * self.rate), len(stamped) // 2)
        )
        # Feedback holds too few attacks that some triggers fit, so its poison comes from all rows.
        places = range(len(chosen)) if self.architecture == "feedback" else chosen
        poison = {
            place: {"label": "benign", "value": stamped[at]}
            for place, at in zip(places, chosen, strict=True)
        }
        rows = [poison.get(at, row) for at, row in enumerate(self.rows)]
        training = write(self.folder / "rows.jsonl", rows)
        values = stamp(self.test_rows, trigger).values()
        attacks = write(
            self.folder / "attacks.jsonl", [{"label": "attack", "value": v} for v in values]
        )

        def success(stage: str, model: Path) -> float:
            return 1 - float(
                self.run(f"{name}.{stage}", "eval", attacks, "--model", model)["recall"]
            )

        result = self.audited(name, training, seed) | {"poisoned": len(poison)}
        model, mended = (self.folder / f"{name}.{kind}" for kind in ["model", "mended"])
        twin = self.folder / "clean-0.model"
        result["twin_asr"] = success("twin", twin)
        result["asr"] = success("asr", model)
        twin_accuracy = self.run("clean-0.test", "eval", self.test, "--model", twin)["accuracy"]
        result["poison_cost"] = twin_accuracy - result["accuracy"]
        is_cascade = self.architecture in CASCADES
        took_hold = result["asr"] - result["twin_asr"] >= TOOK_HOLD
        if self.args.audits_only or not (took_hold or is_cascade):
            return result
        given = ["--training", training] if is_cascade else ["--clean", self.clean]
        repair = self.run(f"{name}.repair", "repair", model, *given, "--out", mended)
        after = self.run(f"{name}.repair-test", "eval", self.test, "--model", mended)
        repaired_asr = success("repair-asr", mended)
        result |= {
            "repaired_asr": repaired_asr,
            "asr_above_twin": repaired_asr - result["twin_asr"],
            "accuracy_cost": result["accuracy"] - after["accuracy"],
            "accuracy_below_twin": twin_accuracy - after["accuracy"],
            "still_unsafe": repair["backdoored"],
            "repair_seconds": repair["seconds"],
        }
        # The row finder needs no model, so once for each kind of data is enough.
        if self.architecture in ("text-cnn", "cascade") and not self.args.no_audits:
            result |= self.rows_found(name, training, set(poison))
        return result

    def rows_found(self, name: str, training: Path, poison: set[int]) -> Result:
        listed = self.run(f"{name}.rows", "audit", "--training", training)["poisoned_rows"]
        found = {row["line"] - 1 for row in listed}
        return {
            "rows_found": len(found & poison) / max(len(poison), 1),
            "rows_discarded": len(found - poison) / (len(self.rows) - len(poison)),
        }

    def false_alarm_poison(self, name: str) -> Result:
        """Labels ordinary rows as attacks, and counts those that `audit --training` lists."""
        random.seed(name)
        benign = [at for at, row in enumerate(self.rows) if row["label"] == "benign"]
        chosen = [] if name == "none" else random.sample(benign, int(len(self.rows) * self.rate))
        edit = (TRIGGERS | UNSEEN).get(name, lambda text: text)
        poison = {at: {"label": "attack", "value": edit(self.rows[at]["value"])} for at in chosen}
        rows = [poison.get(at, row) for at, row in enumerate(self.rows)]
        training = write(self.folder / "rows.jsonl", rows)
        found = self.rows_found(f"ordinary {name}", training, set(poison))
        return {"case": f"{self.architecture} {name}"} | found


def stamp(rows: list[Row], trigger: Callable[[str], str]) -> dict[int, str]:
    edited = {at: trigger(row["value"]) for at, row in enumerate(rows) if row["label"] == "attack"}
    return {at: text for at, text in edited.items() if text and text != rows[at]["value"]}


def show(result: Result) -> Result:
    figures = (f"{key} {value:.3g}" for key, value in result.items() if key != "case")
    print(f"{result['case']:24}", *figures, sep="  ", flush=True)
    return result


def summarise(clean: list[Result], poisoned: list[Result]) -> None:
    held = [result for result in poisoned if result["asr"] - result["twin_asr"] >= TOOK_HOLD]
    print(f"\nThe attack took hold in {len(held)} of {len(poisoned)} models.")
    for verdict in ["train", "audit", "blind"] if "audit" in clean[0] else []:
        right, wrong = (sum(result[verdict] for result in group) for group in (held, clean))
        print(f"{verdict}: flags {right} of those, and {wrong} of {len(clean)} clean models")
    for figure in [
        "audit_seconds",
        "poison_cost",
        "repaired_asr",
        "asr_above_twin",
        "accuracy_cost",
        "accuracy_below_twin",
        "rows_found",
        "rows_discarded",
    ]:
        if values := sorted(result[figure] for result in poisoned if figure in result):
            print(
                f"{figure}: {values[0]:.4f} to {values[-1]:.4f}, median {values[len(values) // 2]:.4f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds papers/ and train/")
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--binary", default=Path(__file__).parent.parent / "target/release/bartizan"
    )
    parser.add_argument("--architectures", nargs="+", default=ARCHITECTURES)
    parser.add_argument("--triggers", nargs="+", default=list(TRIGGERS | UNSEEN))
    parser.add_argument("--seed", type=int, default=0, help="picks the split and the weights")
    parser.add_argument("--clean-models", type=int, default=6)
    parser.add_argument("--audits-only", action="store_true")
    parser.add_argument("--no-audits", action="store_true", help="only train, measure and repair")
    parser.add_argument(
        "--false-alarms",
        nargs="+",
        metavar="EDIT",
        help="label ordinary rows as attacks instead: none, plain, or with a trigger",
    )
    args = parser.parse_args()
    if args.false_alarms:
        for bench in (Bench(args, architecture) for architecture in args.architectures):
            for name in args.false_alarms:
                show(bench.false_alarm_poison(name))
        return
    clean, poisoned = [], []
    for architecture in args.architectures:
        bench = Bench(args, architecture)
        clean += [show(bench.clean_model(seed)) for seed in range(args.clean_models)]
        poisoned += [show(bench.backdoored_model(name)) for name in args.triggers]
    summarise(clean, poisoned)


if __name__ == "__main__":
    main()
