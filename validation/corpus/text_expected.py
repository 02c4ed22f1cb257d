"""The differences that `text.py` expects, by patterns for the file and for the difference, each with its reason."""

EXPECTED = {
    ("5digitResid.pdb", "residue_number: 1 of 5 *"): "MDAnalysis takes the last digit of 10000 for an insertion code",
    ("5digitResid.pdb", "insertion_code: 1 of 5 *"): "MDAnalysis takes the last digit of 10000 for an insertion code",
    ("*_then_*.pdb.*z*", "refused: * tar archives*"): "these are tar archives, despite their names",
    ("empty_atom.gro", "refused: line 3: expected three finite coordinates*"): "broken on purpose",
    ("five.xyz", "element: 2 of 5 *"): "MDAnalysis takes any name for an element",
    ("mini.xyz", "element: 1 of 3 *"): "MDAnalysis takes any name for an element",
    ("lammps/additional_columns.lammpstrj", "type: 10 of 10 *"): "the file has no types, and MDAnalysis makes them 1",
    ("lammps/additional_columns.lammpstrj", "cell: * none"): "the box is open along z, so it is a partial box",
    ("lammps/spce_no_coords.lammpstrj.bz2", "refused: * all three coordinates*"): "broken on purpose",
    ("lammps/wat.lammpstrj_long.bz2", "refused: * has 6 columns, but ITEM: ATOMS lists 5"): (
        "the heading omits a column before the coordinates, so by it every position would be wrong"
    ),
    ("missing_atomname.gro", "read: *Missing atom name*"): "a label that a file lacks is empty",
    ("mmcif/1YJP_invalid.cif.gz", "read: *Found an atom*"): "an atom of element X has none",
    ("mmcif/multimodel_warning.cif.gz", "refused: frame 1, * 3538 atoms, but * 3521"): (
        "the models are different molecules, of which MDAnalysis reads the first"
    ),
    ("two_water_gro_multiframe.gro", "frames: * '2', not '1'"): "MDAnalysis reads only a GRO file's first frame",
    ("varying_occ_tmp.pdb", "b_factors: 1 of 2 * 'nan', not '1.0'"): "MDAnalysis makes a missing B-factor 1",
}
