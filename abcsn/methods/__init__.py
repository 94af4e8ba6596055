"""The inference methods, one in each file. To add one, write its file and list it here."""

# Each is imported on first use, so that `abcsn --help` can list them and load no heavy library.
METHODS = {
    "abc": "abcsn.methods.abc:Abc",
    "synthetic": "abcsn.methods.synthetic:Synthetic",
    "hierarchical": "abcsn.methods.hierarchical:HierarchicalModel",
    "chi2": "abcsn.methods.chi2:Chi2",
    "chi2-corrected": "abcsn.methods.chi2_corrected:CorrectedChi2",
}
DEFAULT_METHOD = "abc"
