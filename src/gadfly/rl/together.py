"""On a GPU, the victims of many trials train at once. Each trial then finds its training done."""

from collections.abc import Sequence
from itertools import groupby

from gadfly.jobs.progress import Advance
from gadfly.rl.learners.store import saved_training
from gadfly.rl.study import Study
from gadfly.rl.trials import Trial

_MOST_AT_ONCE = 64


def train_together(trials: Sequence[Trial], study: Study, advance: Advance) -> None:
    from gadfly.rl.learners.loop import GradientLearner, Lesson

    for name in dict.fromkeys(trial.learner for trial in trials if trial.learner):
        learner, waiting = study.learner(name), {}
        if not isinstance(learner, GradientLearner):
            continue
        for trial in (trial for trial in trials if trial.learner == name):
            poisoned = study.logs.with_rewards(trial.poison(study, lambda updates: None).rewards)
            steps = trial.seen_by_victim(poisoned, study)[0].transitions()
            seed = study.victim_seed(trial.seed)
            saved = saved_training(study.policies, learner, steps, seed)
            waiting[saved] = Lesson(steps.rewards, seed, saved)
        stops = [0, *learner.training.checkpoint_updates()]
        reached = {saved: len(saved.checkpoints()) for saved in waiting}
        # After an interruption, only those that stand at the same checkpoint can go on together.
        for skip, group in groupby(sorted(waiting, key=reached.__getitem__), reached.__getitem__):
            lessons = [waiting[saved] for saved in group]
            for start in range(0, len(lessons), _MOST_AT_ONCE):
                some = lessons[start : start + _MOST_AT_ONCE]
                trained = learner.train(study.logs.transitions(), some, skip)
                for index, _ in enumerate(trained, start=skip):
                    advance(len(some) * (stops[index + 1] - stops[index]))
