from dataclasses import replace

import numpy as np

from texcost.evaluation.scores import outcomes


def voted_outcomes(rule, votes, truth, groups):
    rule = replace(rule, decision="native")
    return outcomes(rule, rule.decide(np.eye(len(rule.classes))[votes], votes), truth, groups)
