"""Training reads files as other programs leave them, and its defaults ruin no model."""

import bz2
import gzip
import io
import lzma
import random
import tarfile
import zipfile

from small_tables import IDS, NUMBERS, SUM, TableTest, as_csv, changed


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(data):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        member = tarfile.TarInfo("day/rows.csv")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def as_zstd(data):
    """A frame of one block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


class DataFilesTest(TableTest):
    def bytes_file(self, data):
        file = self.new_path("packed")
        file.write_bytes(data)
        return str(file)

    def test_packed_files_give_the_same_model_and_damage_is_refused(self):
        expected, data = self.fit().digest(), as_csv(self.rows).encode()
        from_a_mac = zipped(**{"rows.csv": data, "__MACOSX/._rows.csv": b"\0"})
        for packed in (gzip.compress(data), bz2.compress(data), lzma.compress(data), as_zstd(data),
                       from_a_mac, tarred(data)):
            with self.subTest(start=packed[:4]):
                self.assertEqual(self.fit(data__train=self.bytes_file(packed)).digest(), expected)
                self.assert_refused("download", data__train=self.bytes_file(packed[:999]))
        for stored in gzip.compress(data, 0), gzip.compress(gzip.decompress(tarred(data)), 0):
            self.assert_refused("corrupt",
                                data__train=self.bytes_file(stored.replace(b"Lima", b"Lime", 1)))
        self.assert_refused("several files", data__train=self.bytes_file(zipped(a=data, b=data)))
        self.assert_refused("Excel", data__train=self.bytes_file(
            zipped(**{"[Content_Types].xml": "<Types/>"})))

    def test_a_folder_is_its_parts_without_the_markers(self):
        folder = self.new_path("clicks")
        (folder / "_temporary").mkdir(parents=True)
        for name in "_SUCCESS", "._SUCCESS.crc", "_temporary/part-9.csv":
            (folder / name).write_text("junk")
        (folder / "part-0.csv").write_text(as_csv(self.rows[:100]), "utf-8")
        (folder / "part-1.csv").write_text(as_csv(self.rows[100:]), "utf-8")
        (folder / "latest").symlink_to(".")
        whole = self.fit()
        for path in folder, folder / "[!l]*":
            self.assertEqual(self.fit(data__train=str(path)).digest(), whole.digest())
        self.assertEqual(self.scores(whole, folder), self.scores(whole, self.table(self.rows)))

        test = str(folder / "part-1.csv")
        for path in folder, folder / "*.csv":
            self.assert_refused("also matches", "data.test", data__train=str(path), data__test=test)
        self.fit(data__train=test, data__test=test)

    def test_other_spellings_of_the_same_values_give_the_same_model(self):
        respelt = changed(changed(self.rows, "user", float), "city",
                          lambda city: city.replace("ö", "o\u0308"))
        self.assertEqual(self.fit(data__train=self.table(respelt)).digest(), self.fit().digest())

    def test_a_test_set_in_another_spelling_is_refused(self):
        padded = self.table(changed(self.today, "user", "{:05}".format))
        self.assert_refused("data.test", '"user"', "leading zeros", data__test=padded)
        self.fit(data__test=padded, data__check_spelling=False)

    def test_every_output_names_the_positive_class(self):
        worded = self.table(changed(self.rows, "clicked", ["no_click", "click"].__getitem__))
        self.assert_refused('{"click": 1, "no_click": 0}', data__train=worded)
        self.launch(self.out, {"data__train": worded, "data__test": worded, "data__label_values": {
            "click": 1, "no_click": 0}}).expect(0, 'the positive class is "click"')
        self.assertEqual(self.out.summary()["positive_class"], "click")
        self.troupe("predict", self.out.path, worded).expect(0, 'positive class, "click"')
        figures = self.figures(self.out, worded)
        self.assertEqual(figures["positive_class"], "click")
        self.assertGreater(figures["auc"], 0.9)
        self.fit(data__train=worded, train__continue_from=str(self.out.path))

    def test_soft_labels_are_learnt(self):
        generator = random.Random(1)
        rows = [[*row[:3], round(row[0] / 15 + generator.random() / 100, 4)] for row in self.rows]
        out = self.fit(data__train=self.table(rows), train__epochs=30)
        for row, score in zip(rows, self.scores(out, self.table(rows)).split()[1:]):
            self.assertAlmostEqual(float(score), row[3], delta=0.05)

    def test_a_loss_of_classes_refuses_a_last_layer_that_gives_no_logits(self):
        for last in "sigmoid", "relu", "tanh":
            self.assert_refused("logits", last, model__layers=[IDS, NUMBERS, SUM, {"type": last}])
        self.assert_refused("logits", model__loss="cross_entropy",
                            model__layers=[{**IDS, "units": 2}, {"type": "softmax"}])
        self.fit(model__loss="mse", model__layers=[IDS, {"type": "sigmoid"}])

    def test_a_setting_that_removes_no_such_key_is_refused(self):
        self.assert_refused('did you mean "test"', data__tesst=None)
        self.assert_refused("train.split", train__split=None)
        self.fit(data__test=None, train__validate__every=None)

    def test_a_raw_timestamp_trains(self):
        def stamped(rows):
            return self.table(changed(rows, "price", lambda price: 1_700_000_000 + price * 1000))

        test = self.fit(data__train=stamped(self.rows), data__test=stamped(self.today),
                        data__numeric_transform=None).summary()["test"]
        self.assertGreater(test["auc"], 0.9)
        self.assertLess(test["loss"], 0.4)

    def test_a_file_sorted_by_its_label_trains_as_a_shuffled_one(self):
        generator = random.Random(1)
        users = [generator.randrange(10) for _ in range(140_000)]
        rows = [[user, "Oslo", 1, int(generator.random() < user / 500)] for user in users]
        shuffled, ordered = self.table(rows), self.table(sorted(rows, key=lambda row: row[3]))
        self.document["train"].update(epochs=1, batch_size=500)
        self.document["data"].update(train=shuffled, test=shuffled)
        expected = self.fit().summary()["test"]
        out = self.fit(data__train=ordered, cluster__workers=2)
        self.assertAlmostEqual(out.summary()["test"]["loss"], expected["loss"], delta=0.0003)
        self.assertAlmostEqual(out.summary()["test"]["mean_prediction"], 0.009, delta=0.002)
        self.assertEqual(self.fit(data__train=ordered, cluster__nodes=2).digest(), out.digest())
