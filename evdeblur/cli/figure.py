"""Put several methods' results side by side, with zoomed crops and scores."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from evdeblur.evaluation.protocols import PROTOCOLS

from .arguments import add_overwrite, add_trust, labelled, path, positive, usage_error


def declare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "methods",
        nargs="+",
        metavar="[LABEL=]METHOD",
        help="an image; or a run's folder, weights or edi, whose result is then made. Settings "
        "such as data.root=DIR may stand among them",
    )
    add("--config", metavar="FILE", help="names the data (default: the first run's)")
    add("--frame", metavar="SEQUENCE[/NAME]", help="of that data (default: the first one's middle)")
    add("--truth", type=path, metavar="IMAGE", help="for the scores (default: the data's)")
    add(
        "--crop",
        type=int,
        nargs=4,
        action="append",
        metavar=("X", "Y", "W", "H"),
        help="may be repeated (default: where the images differ most)",
    )
    add("--protocol", choices=list(PROTOCOLS), help="default: the data's, or efnet")
    add(
        "--width", type=positive, default=400, metavar="PIXELS", help="of each panel (default: 400)"
    )
    add("-o", "--output", type=path, required=True, metavar="FILE", help="ends in .png or .pdf")
    add_trust(parser)
    add_overwrite(parser)


def run(options: Namespace) -> None:
    from evdeblur.config import load_config
    from evdeblur.data.events.views import Window
    from evdeblur.data.io.images import IMAGE_SUFFIXES
    from evdeblur.data.io.limits import check_size
    from evdeblur.data.io.outputs import Output
    from evdeblur.evaluation.figure import predict_frame, read_panels, write_comparison
    from evdeblur.evaluation.protocols import choose_protocol
    from evdeblur.evaluation.scorer import Scorer
    from evdeblur.evaluation.subjects import find_subjects, shared_config
    from evdeblur.evaluation.testing import named_parts

    overrides = [
        w for w in options.methods if re.match(r"(data|test)\.[\w.]+=|(device|precision)=", w)
    ]
    methods = [labelled(word) for word in options.methods if word not in overrides]
    files = {
        k: path(n) for k, (_, n) in enumerate(methods) if path(n).suffix.lower() in IMAGE_SUFFIXES
    }
    inputs = [*files.values(), *filter(None, [options.truth])]
    if options.output.suffix not in (".png", ".pdf") or options.output.resolve() in map(
        Path.resolve, inputs
    ):
        usage_error("the output must end in .png or .pdf, and be none of the inputs")
    if len(files) == len(methods) and (options.config or options.frame or overrides):
        usage_error("--config, --frame and settings need a run's folder, weights or edi")
    check_size((1, options.width), "--width")
    images = read_panels(inputs)
    truth, protocol = images.pop() if options.truth else None, options.protocol
    panels = {
        k: (methods[k][0] or files[k].parent.name, image)
        for k, image in zip(files, images, strict=True)
    }
    job = {"subject": options.truth or path(methods[0][1])}  # whatever stands beside it
    output = Output.file(options.output, job, options.overwrite)
    if len(files) < len(methods):
        given = load_config(options.config, overrides) if options.config else None
        runs = {k: find_subjects(*m, given)[0] for k, m in enumerate(methods) if k not in files}
        if all(subject != "blurry" for _, subject in runs.values()):
            runs[-1] = "Blurry input", "blurry"
        shared = given or shared_config(list(runs.values()), overrides)
        trust = [*(options.trust or ()), *named_parts(options.config, overrides, shared)]
        labels, subjects = zip(*runs.values(), strict=True)
        recording, index, results = predict_frame(subjects, shared, trust, options.frame)
        panels |= zip(runs, zip(labels, results, strict=True), strict=True)
        truth = recording.truth(index)[0] if truth is None and recording.sharp else truth
        protocol = protocol or shared.test.protocol
        print(f"The frame is {recording.label(index)}.")
    crops = [Window(y, x, h, w) for x, y, w, h in options.crop or ()]
    scorer, shown = (
        Scorer(choose_protocol(protocol or "efnet")),
        [panels[k] for k in sorted(panels)],
    )
    with output.writing():
        write_comparison(options.output, shown, truth, crops, scorer, options.width)
    print(f"Wrote {options.output}")
