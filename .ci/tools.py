#!/usr/bin/env python3
""".ci/tools.py SHARED PTXT [link|extract|diff|reduce|instrument|edits ..]: holds those against the shared modules.

ptxas and nvdisasm have to be on the PATH.
"""

import csv
import json
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CORPUS = Path(sys.argv[1]).resolve() / "corpus"
PTXT = Path(sys.argv[2]).resolve()
MODULES = list(csv.DictReader((CORPUS / "MANIFEST.tsv").read_text().splitlines(), delimiter="\t"))
CHANGES = 1000


def run(*words, status=0):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != status:
        sys.exit(
            f"{' '.join(map(str, words))}: status {done.returncode}\n{done.stdout[:2000]}{done.stderr[:2000]}"
        )
    return done


def on_each(work, items):
    """Gives each item a folder of its own."""

    def in_folder(item):
        with tempfile.TemporaryDirectory() as folder:
            return work(item, Path(folder))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(in_folder, items))


def kernels(path):
    functions = json.loads(run(PTXT, "stats", "--json", path).stdout)["modules"][0]["functions"]
    return [it["name"] for it in functions if it["is_kernel"] and it["has_body"]]


def link():
    sets = defaultdict(list)
    for module in MODULES:
        if name := re.match(r"nvcc/(link_[a-z]+)_", module["file"]):
            sets[name[1]].append(module)

    def check(modules, folder):
        paths, out = [CORPUS / module["file"] for module in modules], folder / "out.ptx"
        for order in (paths, paths[::-1]):
            for keep in ([], [f"--keep={name}" for path in paths for name in kernels(path)]):
                assert not run(PTXT, "link", *order, *keep, "-o", out).stderr
                assembled = run("ptxas", "-arch", modules[0]["arch"], out, "-o", folder / "out.cubin")
                assert "Unresolved" not in assembled.stderr

    assert on_each(check, sets.values())
    print(f"{len(sets)} sets link, in either order and with --keep, and assemble without -c")


def extract():
    def check(case, folder):
        (module, kernel), out = case, folder / "out.ptx"
        run(PTXT, "extract", CORPUS / module["file"], "-k", kernel, "-o", out)
        assert kernel in kernels(out)
        run(PTXT, "diff", CORPUS / module["file"], out, "-k", kernel)
        flags = module["flags"].split() if module["flags"] != "-" else []
        run("ptxas", "-arch", module["arch"], *flags, out, "-o", folder / "out.cubin")
        assert set(re.findall(r"^\s*\.section\s+(\S+)", out.read_text(), re.MULTILINE)) <= {".debug_str"}

    cases = [(module, kernel) for module in MODULES for kernel in kernels(CORPUS / module["file"])]
    assert on_each(check, cases)
    print(f"{len(cases)} kernels, each extracted alone, mean what they did and assemble")


def renamed(text):
    """Renumbers each range of registers from its other end, under a new stem, and renames the labels."""
    text = re.sub(r"//.*", "", text)
    counts = defaultdict(int)
    for stem, count in re.findall(r"(%[a-z]+)<(\d+)>", text):
        counts[stem] = max(counts[stem], int(count))
    # A stem that also has names of its own, such as `%p1`, keeps its numbers.
    singles = set(re.findall(r"(%[a-z]+)\d+\b", " ".join(re.findall(r"\.reg\b[^;()]*[;)]", text))))

    def register(found):
        stem, number = found[1], found[2]
        if stem in singles:
            return f"{stem}_x{number}"
        if stem not in counts:
            return found[0]
        return (
            f"{stem}_x<{counts[stem]}>" if number[0] == "<" else f"{stem}_x{counts[stem] - 1 - int(number)}"
        )

    text = re.sub(r"(%[a-z]+)(\d+\b|<\d+>)", register, text)
    labels = set(re.findall(r"^\s*([\w$]+)\s*:(?!:)", text, re.MULTILINE))
    return re.sub(
        r"(?<![\w$.%:])[\w$]+", lambda word: f"at{word[0][::-1]}" if word[0] in labels else word[0], text
    )


def changeable(text):
    """The registers and numbers that instructions read, and the guards, except where a jump has just ended the code."""
    places, is_reached = [], True
    for line in re.finditer(
        r"^[ \t]*(?:([\w$]+:)|(@!?%\w+\s+)?([a-z][\w.:]*)([^;\n]*);|(\.\w+ \.(?:entry|func)|\.func))",
        text,
        re.MULTILINE,
    ):
        label, guard, opcode, operands, header = line.groups()
        if label or header:
            is_reached = True
        elif is_reached:
            is_reached = bool(guard) or opcode.split(".")[0] not in ("bra", "ret", "exit", "trap")
            if guard:
                places.append((line.start(2), line.start(2) + 1 + guard.startswith("@!")))
            reads = operands.find("}" if operands.lstrip().startswith("{") else ",")
            if reads >= 0:
                start = line.start(4) + reads
                found = re.finditer(
                    r"%[a-z]+\d+\b|(?<![\w$.%])(0[fd][0-9A-F]+|\d+)\b(?!\.)", operands[reads:]
                )
                places += [(start + it.start(), start + it.end()) for it in found]
    return places


def changed(text, place, chance):
    start, end = place
    old = text[start:end]
    if old[0] == "@":
        new = "@" if old == "@!" else "@!"
    elif old[0] == "%":
        # One that the lines just before have written, so that it holds something else.
        stem = old.rstrip("0123456789")
        before = text[max(start - 2000, text.rfind(".reg", 0, start)) : text.rfind("\n", 0, start)]
        new = chance.choice(sorted(set(re.findall(rf"\s({stem}\d+),", before)) - {old}) or [old])
    else:
        new = old[:-1] + f"{int(old[-1], 16) ^ 1:X}"
    return text[:start] + new + text[end:] if new != old else None


def machine_code(module, path, folder):
    plain, cubin = folder / "plain.ptx", folder / "plain.cubin"
    run(PTXT, "opt", path, "-p", "strip-debug", "-o", plain)
    # The other flags add debug information, which holds the text of the PTX.
    flags = ["-c"] if "-c" in module["flags"].split() else []
    run("ptxas", "-arch", module["arch"], *flags, plain, "-o", cubin)
    return cubin.read_bytes()


def diff():
    def check_same(module, folder):
        path, other = CORPUS / module["file"], folder / "other.ptx"
        run(PTXT, "opt", path, "-o", other)
        run(PTXT, "diff", path, other)
        other.write_text(renamed(path.read_text()))
        run(PTXT, "diff", path, other)

    assert on_each(check_same, MODULES)
    print(f"{len(MODULES)} modules do not differ from their round trips or from renamed copies")
    texts = {module["file"]: (CORPUS / module["file"]).read_text() for module in MODULES}
    places = [(file, found) for file, text in texts.items() if (found := changeable(text))]

    def check_change(seed, folder):
        chance, (file, found) = random.Random(seed), places[seed % len(places)]
        other = folder / f"seed{seed}.ptx"
        while True:
            if text := changed(texts[file], chance.choice(found), chance):
                other.write_text(text)
                # A change that is no longer PTX does not count.
                if subprocess.run([PTXT, "check", other], capture_output=True, check=False).returncode == 0:
                    break
        done = subprocess.run(
            [PTXT, "diff", CORPUS / file, other], capture_output=True, text=True, check=False
        )
        if done.returncode == 0:
            # A register may have become a copy of itself. ptxas is the judge.
            module = next(module for module in MODULES if module["file"] == file)
            assert machine_code(module, CORPUS / file, folder) == machine_code(module, other, folder), (
                f"seed {seed} is missed"
            )
            return 0
        assert done.returncode == 1, done.stderr
        shown = done.stdout.splitlines()[2:]
        count = sum(line.startswith(("-", "+")) for line in shown)
        assert count, f"seed {seed} shows no line"
        return count

    counts = sorted(filter(None, on_each(check_change, range(CHANGES))))
    print(
        f"of {CHANGES} changes of one operand, {CHANGES - len(counts)} keep the meaning and the machine code"
    )
    median, ninth = counts[len(counts) // 2], counts[len(counts) * 9 // 10]
    print(f"{len(counts)} are found; the median shows {median} lines, and 9 in 10 at most {ninth}")


def reduce():
    def check(module, folder):
        test, log, out = folder / "test", folder / "log", folder / "out.ptx"
        test.write_text(f"""#!/bin/sh
ptxas -arch {module["arch"]} "$1" -o "$1.cubin" || {{ echo refused >>'{log}'; exit 1; }}
echo assembled >>'{log}'
nvdisasm "$1.cubin" | grep -qF MUFU.RCP64H
""")
        test.chmod(0o755)
        run(PTXT, "reduce", CORPUS / module["file"], "--test", test, "-o", out)
        runs, lines = log.read_text().split(), len(out.read_text().splitlines())
        print(
            f"{module['file']} shrinks to {lines} lines in {len(runs)} runs, {runs.count('refused')} refused by ptxas"
        )
        assert lines < 25
        assert len(runs) < 300
        assert "refused" not in runs
        run(test, out)

    assert on_each(check, [module for module in MODULES if module["file"] == "nvcc/math_double.ptx"])


PROBE = """.address_size 64 .global .u64 last_address;
.func probe(.param .b32 site, .param .b64 address) {
    .reg .b64 a; ld.param.b64 a, [address]; st.global.b64 [last_address], a;
}"""


def instrument():
    def check(module, folder):
        out, probe = folder / "out.ptx", folder / "probe.ptx"
        header = re.findall(r"^\s*\.(?:version|target)\b.*\n", (CORPUS / module["file"]).read_text(), re.M)
        probe.write_text("".join(header).replace(", debug", "") + PROBE)
        kinds = ["--blocks", "--branches", "--memory", "--before", "st", "--call", f"{probe}:probe"]
        run(PTXT, "instrument", CORPUS / module["file"], *kinds, "--map", folder / "map.json", "-o", out)
        flags = module["flags"].split() if module["flags"] != "-" else []
        run("ptxas", "-O0", "-arch", module["arch"], *flags, out, "-o", folder / "out.cubin")
        report = json.loads((folder / "map.json").read_text())
        return sum(len(kind["sites"]) for kind in report.values() if isinstance(kind, dict))

    counts = on_each(check, MODULES)
    assert sum(counts)
    print(f"{len(counts)} modules assemble with every kind of instrumentation, at {sum(counts)} sites")


# Those that the manual describes, from the first that a retargeted module can have.
VERSIONS = [
    f"{major}.{minor}" for major, last in enumerate((2, 3, 0, 5, 8, 8, 5), 3) for minor in range(last + 1)
][1:]


def code_sections(cubin: Path) -> list[bytes]:
    """The machine code of each function, whatever its name."""
    elf = cubin.read_bytes()
    (table,), (size, count) = struct.unpack_from("<Q", elf, 0x28), struct.unpack_from("<HH", elf, 0x3A)
    headers = [struct.unpack_from("<IIQQQQ", elf, table + index * size) for index in range(count)]
    return sorted(elf[start : start + length] for _, _, flags, _, start, length in headers if flags & 4)


def edits() -> None:
    valid = CORPUS.parent / "quirks" / "valid"
    quirks = csv.DictReader((valid / "MANIFEST.tsv").read_text().splitlines(), delimiter="\t")
    cases = [(CORPUS / it["file"], it) for it in MODULES] + [(valid / it["file"], it) for it in quirks]

    def flags(module: dict[str, str]) -> list[str]:
        return module["flags"].split() if module["flags"] != "-" else []

    def check_least(case: tuple[Path, dict[str, str]], folder: Path) -> bool:
        (path, module), out = case, folder / "out.ptx"
        run(PTXT, "opt", path, "-p", "retarget", "-o", out)
        # For a virtual architecture, ptxas runs only its front end, which is what checks versions.
        front_end = ["ptxas", "-arch", module["arch"].replace("sm_", "compute_"), *flags(module), out]
        run(*front_end)
        text = out.read_text()
        least = text.split()[1]
        # ptxas holds a target against the version only once something follows the header, and drops lines before 4.0.
        if least not in VERSIONS[1:] or "{" not in text or (least == "4.0" and ".file" in text):
            return False
        out.write_text(text.replace(least, VERSIONS[VERSIONS.index(least) - 1], 1))
        assert re.search(r"\.version|ISA version", run(*front_end, status=255).stderr), path
        return True

    lowered = on_each(check_least, cases)
    print(
        f"{len(cases)} modules pass ptxas at their least version; {sum(lowered)} are above the floor, and fail one lower"
    )

    def check_code(case: tuple[Path, dict[str, str]], folder: Path) -> int:
        (path, module), out, cubin = case, folder / "out.ptx", folder / "out.cubin"
        functions = json.loads(run(PTXT, "stats", "--json", path).stdout)["modules"][0]["functions"]
        names = [it["name"] for it in functions if it["has_body"]][:20]
        passes = ["retarget", *(f"rename{{from={name},to={name}_new}}" for name in names)]
        assert "debug information" not in run(PTXT, "opt", path, "-p", ",".join(passes), "-o", out).stderr
        codes = []
        for text in (path, out):
            run("ptxas", "-arch", module["arch"], *flags(module), text, "-o", cubin)
            codes.append(code_sections(cubin))
        assert codes[0] == codes[1], path
        return len(codes[0])

    counts = on_each(check_code, cases[:: int(os.environ.get("PTXT_STRIDE", "8"))])
    assert sum(counts)
    print(f"{len(counts)} modules keep their machine code at that version, with their functions renamed")


CHECKS = {check.__name__: check for check in (link, extract, diff, reduce, instrument, edits)}
for name in sys.argv[3:] or CHECKS:
    CHECKS[name]()
