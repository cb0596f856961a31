package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// flink times stream --replay beside Flink SQL. Each side's time is less that of the same job on a few events.
func flink(ctx context.Context, r *rig) ([]timing, error) {
	jars, err := r.fetchFlink(ctx)
	if err != nil {
		return nil, err
	}
	table := "| Workload | Job | Events | Best s | Median s | Events/s | Speed ÷ Flink SQL | Peak MB " +
		"|\n|---|---|--:|--:|--:|--:|--:|--:|\n"
	for _, w := range workloads {
		peer, ours, err := r.flinkOf(ctx, w, jars)
		if err != nil {
			return nil, fmt.Errorf("workload %s: %w", w.name, err)
		}
		peerBest, _ := peer.seconds()
		for _, t := range []timing{peer, ours} {
			best, median := t.seconds()
			if best <= 0 {
				return nil, errors.New("the work is lost in the noise of starting; give more --events")
			}
			table += fmt.Sprintf("| %s | %s | %s | %.2f | %.2f | %s | %.2f | %.0f |\n", w.name, t.job,
				humanize.Comma(r.events), best, median, humanize.Comma(int64(float64(r.events)/best)),
				peerBest/best, t.peakMB())
		}
	}
	fmt.Println(table)
	return nil, nil
}

func (r *rig) flinkFile(name string) (string, error) {
	return filepath.Abs(filepath.Join(r.source, "scripts", "benchmark", "flink", name))
}

// fetchFlink returns a folder of Flink's jars, which Maven fills the first time.
func (r *rig) fetchFlink(ctx context.Context) (string, error) {
	pom, err := r.flinkFile("pom.xml")
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(pom)
	if err != nil {
		return "", err
	}
	jars, err := filepath.Abs(filepath.Join(r.source, ".cache", fmt.Sprint("flink-sql-", crc32.ChecksumIEEE(text))))
	if _, missing := os.Stat(jars); err != nil || missing == nil {
		return jars, err
	}
	progress("Fetching Flink with Maven.")
	s, err := measure(ctx, r.work, "mvn", "--quiet", "--batch-mode", "--file", pom,
		"dependency:copy-dependencies", "-DoutputDirectory="+jars+".draft")
	if err != nil {
		return "", fmt.Errorf("this benchmark needs Maven and a JDK, version 17 or later: %w\n%s", err, s.stdout)
	}
	return jars, os.Rename(jars+".draft", jars)
}

func (r *rig) flinkOf(ctx context.Context, w workload, jars string) (peer, ours timing, err error) {
	var dirs [2]string // small and large
	for i, events := range []int64{smallEvents, r.events} {
		if dirs[i], err = r.generate(ctx, w, events); err == nil {
			err = partition(filepath.Join(dirs[i], w.name), filepath.Join(dirs[i], "partitions"))
		}
		if err != nil {
			return peer, ours, err
		}
	}
	peer.job, ours.job = "Flink SQL", "stream --replay"
	if peer.samples, err = r.runFlink(ctx, w, jars, dirs); err != nil {
		return peer, ours, err
	}
	for round := range r.repeat {
		var took [2]sample
		for i, dir := range dirs {
			if err = os.RemoveAll(filepath.Join(dir, defaultWarehouse)); err == nil {
				took[i], err = r.tallyline(ctx, dir, "stream", "--replay", w.name)
			}
			if err != nil {
				return peer, ours, err
			}
		}
		took[1].wall -= took[0].wall
		ours.samples = append(ours.samples, took[1])
		progress("%s, round %d of %d: Flink SQL took %.2f s, and stream --replay %.2f s.", w.name, round+1,
			r.repeat, peer.samples[round].wall.Seconds(), took[1].wall.Seconds())
		if err := r.checkFlink(ctx, dirs[1], w, round+1); err != nil {
			return peer, ours, err
		}
	}
	return peer, ours, nil
}

// runFlink runs all rounds in one JVM, so that later ones find its code compiled. A round of small jobs comes first.
func (r *rig) runFlink(ctx context.Context, w workload, jars string, dirs [2]string) (samples []sample, err error) {
	peer, err := r.flinkFile("Peer.java")
	if err != nil {
		return nil, err
	}
	args := []string{
		"-Xms6g",
		"-Xmx6g",
		"-XX:+UseParallelGC",
		"-Djava.io.tmpdir=" + r.work,
		"--add-opens=java.base/java.util=ALL-UNNAMED",
		"-classpath",
		filepath.Join(jars, "*"),
		peer,
	}
	literal := func(path ...string) string { return "'" + strings.ReplaceAll(filepath.Join(path...), "'", "''") + "'" }
	for round := range 1 + r.repeat {
		for i := range dirs {
			dir := dirs[min(i, round)]
			output := fmt.Sprint("flink-", round, "-", i)
			sql := strings.NewReplacer("$INPUT", literal(dir, "partitions"), "$OUTPUT", literal(dir, output)).
				Replace(w.file("-flink.sql"))
			args = append(args, filepath.Join(dir, output+".sql"))
			if err := os.WriteFile(args[len(args)-1], []byte(sql), 0o666); err != nil {
				return nil, err
			}
		}
	}
	s, err := measure(ctx, r.work, "java", args...)
	if err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(strings.Fields(string(s.stdout))[2:], 2) {
		small, smallErr := strconv.ParseInt(pair[0], 10, 64)
		large, largeErr := strconv.ParseInt(pair[1], 10, 64)
		samples = append(samples, sample{wall: time.Duration(large - small), peakBytes: s.peakBytes})
		err = errors.Join(err, smallErr, largeErr)
	}
	return samples, err
}

func (r *rig) checkFlink(ctx context.Context, dir string, w workload, round int) error {
	var extracted, columns string
	for _, group := range w.groups {
		extracted = extracted + fmt.Sprintf("json_extract_string(dimensions, '%s') AS %[1]s, ", group)
		columns = columns + group + ": 'VARCHAR', "
	}
	return r.requireEqual(
		ctx,
		dir,
		relation{
			"usage_fast",
			"SELECT meter, tenant_id, window_start::TIMESTAMP AS window_start, " + extracted + "value FROM usage_fast",
		},
		relation{"Flink SQL", fmt.Sprintf(`FROM read_csv('flink-%d-1/part-*', header = false, auto_detect = false,
			columns = {meter: 'VARCHAR', tenant_id: 'VARCHAR', window_start: 'TIMESTAMP',
				%svalue: 'DECIMAL(38, 18)'})`, round, columns)},
	)
}

// partition deals a workload's records out to a file for each core, in order of arrival, as a topic's partitions
// would have them. Flink takes files in any order, and would find whole files late. Its CSV has no header.
func partition(from, to string) (err error) {
	inputs, err := filepath.Glob(filepath.Join(from, "data_*"))
	if err = cmp.Or(err, os.Mkdir(to, 0o777)); err != nil {
		return err
	}
	slices.SortFunc(inputs, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	writers := make([]*bufio.Writer, runtime.NumCPU())
	for i := range writers {
		file, createErr := os.Create(filepath.Join(to, fmt.Sprint("partition-", i)))
		if createErr != nil {
			return createErr
		}
		writers[i] = bufio.NewWriterSize(file, 1<<20)
		defer func() { err = errors.Join(err, writers[i].Flush(), file.Close()) }()
	}
	for _, input := range inputs {
		file, err := os.Open(input)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(file)
		if strings.HasSuffix(input, ".csv") {
			lines.Scan()
		}
		for n := 0; lines.Scan(); n++ {
			_, _ = writers[n%len(writers)].Write(lines.Bytes()) // Flush returns its error
			_ = writers[n%len(writers)].WriteByte('\n')
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
