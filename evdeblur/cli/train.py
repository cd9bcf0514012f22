"""Train a model. The same command again resumes."""

from argparse import Namespace

from .arguments import CONFIG_HELP, Arguments, positive, usage_error

REHEARSAL_SECONDS = 60


def declare(add: Arguments) -> None:
    add("--config FILE", str, f"{CONFIG_HELP} (default: demo)", default="demo")
    about = "try the run and its test in a scratch folder, and print its memory and length"
    add("--rehearse", bool, about)
    about = f"how long the rehearsal times steps (default: {REHEARSAL_SECONDS})"
    add("--seconds N", positive, about)
    add.overrides()


def run(options: Namespace) -> int:
    from evdeblur.config import load_config
    from evdeblur.config.idle import refuse_idle_in_training
    from evdeblur.models.checkpoints import refuse_overruled_keys

    if options.seconds and not options.rehearse:
        usage_error("--seconds needs --rehearse")
    config = load_config(options.config, options.overrides)
    refuse_idle_in_training(config, options.overrides)
    refuse_overruled_keys(config, options.overrides)
    if options.rehearse:
        from evdeblur.training.rehearsal import rehearse

        rehearse(config, options.seconds or REHEARSAL_SECONDS)
        return 0
    from evdeblur.training import trainer

    stopped_by = trainer.train(config)
    return stopped_by and 128 + stopped_by
