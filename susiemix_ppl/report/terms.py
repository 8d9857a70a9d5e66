"""The pages' words, explained once: in each page's glossary, and on pointing at a heading."""

TERMS = {
    "z": "The strength of a variant's association when tested alone: its effect over its standard "
    "error. It is positive if the effect allele raises the trait.",
    "p": "The p-value of that test. Below 5e-8 is genome-wide significant.",
    "PIP": "Posterior inclusion probability: the probability that the variant has an effect of its "
    "own, and is not merely correlated with one that has.",
    "LD": "Linkage disequilibrium: the correlation r between two variants' genotypes. Variants "
    "with r² near 1 are inherited together, so the data cannot tell them apart.",
    "Signal": "One effect on the trait, whose variant may be uncertain. Signals are named L1, L2 "
    "and so on.",
    "Presence": "The probability that a signal exists at all.",
    "Credible set": "The fewest variants that hold a signal's causal variant with the stated "
    "probability, if the signal exists and that variant is in the data.",
    "Lead": "The most probable variant of a signal. It need not have the smallest p-value.",
    "Coverage": "The probability that the set holds the causal variant, if the signal exists.",
    "Purity": "The weakest correlation |r| between two members of a set. A set of low purity is "
    "too scattered to point anywhere.",
    "Tentative": "A signal with too little presence or purity to be reported as a credible set. "
    "Take it as a hint.",
    "log₁₀ BF": "The Bayes factor: how much better the data fit with the signal than without it. "
    "2 means a hundred times better.",
    "Effect": "The variant's own effect on the trait, averaged over the chance that it has none, "
    "and without the background. It is therefore small wherever the PIP is.",
    "Size": "How much the lead's effect allele changes the trait, if the signal exists.",
    "lfsr": "Local false sign rate: the probability that an effect is 0, or has the other sign.",
    "Background": "Many small effects spread over the locus. Allowing for them keeps their sum "
    "from being mistaken for one causal variant.",
    "Resolution": "The share of the locus's independent patterns of LD that are still usable after "
    "allowing for a reference panel's error. Less of it means larger sets, or none.",
    "Variational fit": "A fast approximation to the model's probabilities.",
    "MCMC": "Markov chain Monte Carlo: a slower way to the same probabilities, by random draws, "
    "which is exact in the long run. Its Monte Carlo error is what chance leaves in a PIP.",
    "Converged": "The computation settled. If it did not, its numbers may be wrong.",
    "Enrichment": "How many times likelier a variant is to be causal for each unit of an "
    "annotation. 1 means that the annotation makes no difference.",
    "Colocalisation": "Two traits having the same causal variant.",
    "H0": "The probability that neither trait has an effect here.",
    "H1": "The probability that only the first trait has an effect here.",
    "H2": "The probability that only the second trait has an effect here.",
    "H3": "The probability that both traits have an effect, at different variants.",
    "H4": "The probability that both traits have an effect, at the same variant.",
}
