"""`train` and `test`."""

from argparse import ArgumentParser, Namespace

from .arguments import Command, add_overrides, add_trust

_CONFIG = "a YAML file, or a shipped config such as demo or cmta/gopro"


def train(parser: ArgumentParser) -> Command:
    """Train a model. The same command again resumes."""
    parser.add_argument(
        "--config", default="demo", metavar="FILE", help=f"{_CONFIG} (default: demo)"
    )
    add_overrides(parser)

    def run(options: Namespace) -> int:
        from evdeblur.config import load_config

        config = load_config(options.config, options.overrides)
        from evdeblur.training import trainer

        stopped_by = trainer.train(config)
        return stopped_by and 128 + stopped_by

    return run


def test(parser: ArgumentParser) -> Command:
    """Score a checkpoint or a baseline on a dataset."""
    subject = parser.add_mutually_exclusive_group(required=True)
    subject.add_argument("--checkpoint", metavar="FILE", help="a weights file, or a bundled name")
    subject.add_argument("--method", choices=["blurry", "edi"], help="a baseline without weights")
    parser.add_argument("--config", metavar="FILE", help=f"{_CONFIG} (default: the checkpoint's)")
    add_trust(parser)
    add_overrides(parser)

    def run(options: Namespace) -> None:
        from evdeblur.checkpoints import read_checkpoint
        from evdeblur.config import load_config
        from evdeblur.evaluation import testing

        if options.method:
            if options.config is None:
                parser.error("--method needs --config, which names the data")
            testing.test(load_config(options.config, options.overrides), options.method)
            return
        checkpoint = read_checkpoint(options.checkpoint)
        config = testing.config_for(checkpoint, options.config, options.overrides)
        named = testing.named_model(options.config, options.overrides, config)
        testing.test(config, checkpoint, options.trust or named)

    return run
