//! Meshes and grids, read back by the formats' specifications. `validation/readers.py` uses other programs' readers.

use molkern_core::{AffineGrid, Grid, TriangleMesh};
use molkern_io::{Error, GridFormat, MeshFormat};
use serde_json::{Value, json};

const MESH_FORMATS: [MeshFormat; 4] = [MeshFormat::Ply, MeshFormat::Obj, MeshFormat::Stl, MeshFormat::Glb];

fn tetrahedron(has_colors: bool) -> TriangleMesh {
    let mut mesh = TriangleMesh::default();
    mesh.vertices = vec![[-0.1, 0.0, 5.0], [2.0, 0.0, 5.0], [-0.1, 3.0, 5.0], [-0.1, 0.0, 1234.5677]];
    mesh.normals = vec![[-0.6, -0.8, 1e-9], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    mesh.colors = has_colors.then(|| vec![[0, 128, 255], [1, 2, 3], [10, 20, 30], [254, 253, 252]]);
    mesh.triangles = vec![[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]];
    mesh
}

fn mesh_file(format: MeshFormat, mesh: &TriangleMesh) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write(mesh, &mut bytes).unwrap();
    bytes
}

/// A file whose values are their own indices.
fn grid_file(format: GridFormat, origin: [f64; 3], shape: [usize; 3]) -> Vec<u8> {
    let (grid, mut bytes) = (Grid::new(origin, 0.3, shape).unwrap(), Vec::new());
    format.write(grid, &(0..grid.points()).map(|at| at as f32).collect::<Vec<_>>(), &mut bytes).unwrap();
    bytes
}

fn integers(bytes: &[u8]) -> Vec<i32> {
    bytes.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect()
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

fn indices(mesh: &TriangleMesh) -> Vec<i32> {
    mesh.triangles.as_flattened().iter().map(|&index| index as i32).collect()
}

#[test]
fn ply_holds_every_array() {
    for mesh in [tetrahedron(true), tetrahedron(false)] {
        let file = mesh_file(MeshFormat::Ply, &mesh);
        let width = if mesh.colors.is_some() { 27 } else { 24 };
        let (header, body) = file.split_at(file.len() - 4 * width - 4 * 13);
        let header = str::from_utf8(header).unwrap();
        assert!(header.ends_with("element face 4\nproperty list uchar int vertex_indices\nend_header\n"));
        assert_eq!(header.contains("nz\nproperty uchar red\n"), mesh.colors.is_some());
        let (vertices, faces) = body.split_at(4 * width);
        for (at, record) in vertices.chunks(width).enumerate() {
            assert_eq!(floats(&record[..24]), [mesh.vertices[at], mesh.normals[at]].concat());
            assert_eq!(&record[24..], mesh.colors.as_ref().map_or(&[][..], |colors| &colors[at]));
        }
        assert!(faces.iter().step_by(13).all(|&corners| corners == 3));
        assert_eq!(faces.chunks(13).flat_map(|face| integers(&face[1..])).collect::<Vec<_>>(), indices(&mesh));
    }
}

#[test]
fn obj_numbers_read_back_exactly() {
    let text = String::from_utf8(mesh_file(MeshFormat::Obj, &tetrahedron(true))).unwrap();
    let lines: Vec<&str> = text.lines().skip(1).step_by(4).collect();
    assert_eq!(lines, ["v -0.1 0.0 5.0 0.0000 0.5020 1.0000", "vn -0.6 -0.8 1e-9", "f 1//1 3//3 2//2"]);
    let plain = String::from_utf8(mesh_file(MeshFormat::Obj, &tetrahedron(false))).unwrap();
    assert!(plain.contains("\nv -0.1 0.0 1234.5677\nvn"), "{plain}");
}

#[test]
fn stl_has_a_unit_normal_for_each_face_with_an_area() {
    let mut mesh = tetrahedron(true);
    mesh.triangles.push([1, 1, 2]);
    let file = mesh_file(MeshFormat::Stl, &mesh);
    assert_eq!((file.len(), integers(&file[80..84])), (84 + 5 * 50, vec![5]));
    assert_eq!(
        floats(&file[84..132]),
        [[0.0, 0.0, -1.0], mesh.vertices[0], mesh.vertices[2], mesh.vertices[1]].concat()
    );
    assert_eq!(floats(&file[284..296]), [0.0; 3]);
}

/// The JSON and the buffer.
fn glb(mesh: &TriangleMesh) -> (Value, Vec<u8>) {
    let file = mesh_file(MeshFormat::Glb, mesh);
    let [version, total, json_bytes] = integers(&file[4..16])[..] else { unreachable!() };
    assert_eq!((&file[..4], version, total as usize, json_bytes % 4), (&b"glTF"[..], 2, file.len(), 0));
    let (json, rest) = file[20..].split_at(json_bytes as usize);
    (serde_json::from_slice(json).unwrap(), rest.get(8..).unwrap_or_default().to_vec())
}

#[test]
fn glb_has_exact_bounds_and_linear_colours() {
    let mesh = tetrahedron(true);
    let (json, buffer) = glb(&mesh);
    let primitive = &json["meshes"][0]["primitives"][0];
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    let bytes = |accessor: &Value| {
        let view = &json["bufferViews"][number(&json["accessors"][number(accessor)]["bufferView"])];
        &buffer[number(&view["byteOffset"])..][..number(&view["byteLength"])]
    };
    let attribute = |name: &str| floats(bytes(&primitive["attributes"][name]));
    assert_eq!(json["buffers"][0]["byteLength"], buffer.len());
    assert_eq!(integers(bytes(&primitive["indices"])), indices(&mesh));
    assert_eq!((attribute("POSITION"), attribute("NORMAL")), (mesh.vertices.concat(), mesh.normals.concat()));
    assert_eq!(attribute("COLOR_0")[..4], [0.0, 0.215_860_5, 1.0, 0.000_303_527]);
    let positions = &json["accessors"][number(&primitive["attributes"]["POSITION"])];
    assert_eq!(positions["min"], json!([f64::from(-0.1_f32), 0.0, 5.0]));
    assert_eq!(positions["max"], json!([2.0, 3.0, f64::from(1234.5677_f32)]));
    assert_eq!(glb(&tetrahedron(false)).0["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"], Value::Null);
}

#[test]
fn an_empty_mesh_gives_valid_files() {
    let mesh = TriangleMesh::default();
    let (json, buffer) = glb(&mesh);
    assert_eq!((&json["scenes"], &json["accessors"], buffer.len()), (&json!([{}]), &Value::Null, 0));
    assert_eq!(mesh_file(MeshFormat::Stl, &mesh)[80..], [0; 4]);
    assert!(String::from_utf8(mesh_file(MeshFormat::Ply, &mesh)).unwrap().contains("element vertex 0\n"));
}

#[test]
fn an_mrc_file_is_placed_by_its_start_or_else_by_its_origin() {
    let file = grid_file(GridFormat::Mrc, [-7.0 * 0.3, 0.0, 1001.0 * 0.3], [2, 3, 4]);
    let (words, reals) = (integers(&file), floats(&file));
    assert_eq!(words[..10], [2, 3, 4, 2, -7, 0, 1001, 2, 3, 101]);
    assert_eq!(reals[10..16], [0.6, 0.9, 30.3, 90.0, 90.0, 90.0]);
    assert_eq!([reals[19], reals[20], reals[21], reals[54]], [0.0, 23.0, 11.5, (575.0_f64 / 12.0).sqrt() as f32]);
    assert_eq!((&reals[49..52], &file[208..212], words[27]), (&[0.0; 3][..], &b"MAP "[..], 20140));
    assert!(reals[256..].iter().copied().eq((0..24).map(|at| at as f32)));

    let file = grid_file(GridFormat::Mrc, [0.3, 0.1, -3.0], [1; 3]);
    assert_eq!((integers(&file[16..28]), floats(&file[196..208])), (vec![0; 3], vec![0.3, 0.1, -3.0]));
}

#[test]
fn z_runs_fastest_in_a_dx_file_of_many_pieces() {
    let [nx, ny, nz] = [47, 50, 61];
    let text = String::from_utf8(grid_file(GridFormat::OpenDx, [-1.5, 0.1, 2.0], [nx, ny, nz])).unwrap();
    let (header, rest) = text.split_once("data follows\n").unwrap();
    assert!(header.contains("counts 47 50 61\norigin -1.5 0.1 2.0\ndelta 0.3 0.0 0.0\n"), "{header}");
    let values = rest.split_once("\nattribute").unwrap().0.split_whitespace().map(|word| word.parse::<f32>().unwrap());
    let points = (0..nx).flat_map(|i| (0..ny).flat_map(move |j| (0..nz).map(move |k| ((k * ny + j) * nx + i) as f32)));
    assert!(values.eq(points));
}

#[test]
fn a_skewed_grid_keeps_its_axes_and_its_title() {
    let steps = [[2.0, 0.0, 0.0], [-3.0, 3.0, 0.0], [0.0, 0.0, 0.5]];
    let write = |format: GridFormat, steps, title, out: &mut Vec<u8>| {
        format.write_titled(AffineGrid::new([-4.0, 6.0, -1.5], steps, [2, 1, 1]), &[0.0; 2], title, out)
    };
    let (mut mrc, mut dx) = (Vec::new(), Vec::new());
    write(GridFormat::Mrc, steps, "volts", &mut mrc).and(write(GridFormat::OpenDx, steps, "volts", &mut dx)).unwrap();
    assert_eq!((integers(&mrc[16..28]), &mrc[224..230]), (vec![1, 2, -3], &b"volts "[..]));
    assert_eq!(floats(&mrc[40..64]), [4.0, 18f32.sqrt(), 0.5, 90.0, 90.0, 135.0]);
    let dx = String::from_utf8(dx).unwrap();
    assert!(dx.starts_with("# volts") && dx.contains("delta 2.0 0.0 0.0\ndelta -3.0 3.0 0.0\n"), "{dx}");

    let turned = "MRC holds only a grid whose axis a is along x, with b in the xy plane towards y, and c towards z";
    assert_unwritten(|out| write(GridFormat::Mrc, [steps[1], steps[0], steps[2]], "", out), turned);
    let two_lines = r#"the title "a\nb" must be at most 80 characters of printable ASCII"#;
    assert_unwritten(|out| write(GridFormat::OpenDx, steps, "a\nb", out), two_lines);
}

#[test]
fn a_title_stays_plain_text_or_is_refused() {
    let (mesh, title) = (tetrahedron(true), r#"a "b" \n 'c' </d> # {e}"#);
    let write = |format: MeshFormat, title: &str, out: &mut Vec<u8>| format.write_titled(&mesh, title, out);
    let [ply, obj, glb] = [MeshFormat::Ply, MeshFormat::Obj, MeshFormat::Glb].map(|format| {
        let mut file = Vec::new();
        write(format, title, &mut file).map(|()| file).unwrap()
    });
    let line = |file: &[u8], number| String::from_utf8_lossy(file).lines().nth(number).unwrap().to_owned();
    assert_eq!([line(&ply, 3), line(&obj, 1)], [format!("comment {title}"), format!("# {title}")]);
    let json: Value = serde_json::from_slice(&glb[20..][..integers(&glb[12..16])[0] as usize]).unwrap();
    assert_eq!(json["nodes"][0]["extras"]["title"], title);
    for (title, rule) in [
        ("\u{1b}[2J", "be at most 80 characters of printable ASCII"),
        (r"C:\ ", "not end in a backslash, which joins the next line of an OBJ file to it"),
        ("an end_header", "not hold `end_header`, at which readers of PLY stop"),
    ] {
        let message = format!("the title {title:?} must {rule}");
        MESH_FORMATS.into_iter().for_each(|format| assert_unwritten(|out| write(format, title, out), &message));
    }
}

#[track_caller]
fn assert_unwritten(write: impl FnOnce(&mut Vec<u8>) -> Result<(), Error>, message: &str) {
    let mut bytes = Vec::new();
    assert_eq!((write(&mut bytes).unwrap_err().to_string(), bytes.len()), (message.to_owned(), 0));
}

#[test]
fn inconsistent_input_is_refused_before_anything_is_written() {
    let refuse = |spoil: fn(&mut TriangleMesh), message| {
        let mut mesh = tetrahedron(true);
        spoil(&mut mesh);
        MESH_FORMATS.into_iter().for_each(|format| assert_unwritten(|out| format.write(&mesh, out), message));
    };
    refuse(|mesh| mesh.normals.clear(), "the mesh has 0 normals for 4 vertices");
    refuse(|mesh| mesh.colors = Some(vec![[0; 3]]), "the mesh has 1 colours for 4 vertices");
    refuse(|mesh| mesh.triangles[2][1] = 4, "triangle 2 uses vertex 4, but there are 4 vertices");
    refuse(|mesh| mesh.vertices[3][0] = f32::NAN, "vertex 3 is not finite");
    refuse(|mesh| mesh.normals[1][2] = f32::INFINITY, "normal 1 is not finite");
    let grid = Grid::new([0.0; 3], 1.0, [2, 1, 1]).unwrap();
    for format in [GridFormat::Mrc, GridFormat::OpenDx] {
        assert_unwritten(|out| format.write(grid, &[0.0; 3], out), "there are 3 values for 2 grid points");
        assert_unwritten(|out| format.write(grid, &[0.0, f32::NAN], out), "value 1 is not finite");
    }
}

#[test]
fn a_full_destination_is_an_error() {
    for format in MESH_FORMATS {
        let mut room = mesh_file(format, &tetrahedron(true));
        let outcome = format.write(&tetrahedron(true), std::io::BufWriter::new(&mut room[1..]));
        assert!(matches!(outcome, Err(Error::Write { .. })));
    }
}

#[test]
fn extensions_name_formats_in_any_case() {
    assert_eq!(["ply", "OBJ", "Stl", "glb"].map(MeshFormat::from_extension), MESH_FORMATS.map(Some));
    assert_eq!(["mrc", "MAP", "ccp4"].map(GridFormat::from_extension), [Some(GridFormat::Mrc); 3]);
    assert_eq!(
        (GridFormat::from_extension("dx"), MeshFormat::from_extension("gltf")),
        (Some(GridFormat::OpenDx), None)
    );
}
