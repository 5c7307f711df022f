package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/commatrix-tests/commatrix-tests/internal/dump"
)

// problemsPerFile is how many of a file's problems are spelled out. One fault can repeat in every item of a list.
const problemsPerFile = 10

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// coreFile tells the files that a matrix rests on from the many others in a must-gather, by their paths.
var coreFile = regexp.MustCompile(`(?i)\b(nodes|pods|services|endpoints|endpointslices)\b`)

// Load takes a snapshot from saved objects: a must-gather or "oc adm inspect" folder, the output of "kubectl
// cluster-info dump", any YAML or JSON objects or lists, or a .tar.gz, .tar or .zip of those. Several paths add up to
// one cluster, and of an object that occurs twice the newer copy counts.
//
// Whatever is unreadable or missing gives a warning. It is an error if a path holds no objects, if the only file named
// cannot be parsed, if an archive is past a limit, or if the objects are plainly those of two clusters.
func Load(ctx context.Context, paths ...string) (*Snapshot, error) {
	if len(paths) == 0 {
		return nil, errors.New("no dump was named")
	}
	l := &loader{present: map[*kind]bool{}, podNamespaces: map[string]bool{}}
	for _, path := range paths {
		if err := l.load(ctx, path, len(paths) == 1); err != nil {
			return nil, err
		}
	}
	if err := l.oneCluster(); err != nil {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), err)
	}
	l.noteMissingKinds()
	l.noteMissingNamespaces()
	l.noteMissingSettings()
	if !l.present[sliceKind] {
		l.makeUpSlices()
	}
	return l.snapshot(), nil
}

// loader is a builder that also learns what its dump covers. The builder's lock guards all of it.
type loader struct {
	builder
	present       map[*kind]bool
	podNamespaces map[string]bool
	// byNamespace is set if the dump has a folder "namespaces", as "oc adm inspect" makes it.
	byNamespace bool
	// controllerLists counts a list that tools write once for each namespace, and people hardly ever.
	controllerLists int

	// found and problems are those of the path that is being read.
	found    bool
	problems map[string]*fileProblems
}

type fileProblems struct {
	// first is sorted, so that which are kept does not depend on the order in which they came.
	first []dump.Problem
	count int
	// broken is the first that is a fault of the file itself.
	broken *dump.Problem
}

func (l *loader) load(ctx context.Context, path string, alone bool) error {
	l.found, l.problems = false, map[string]*fileProblems{}
	if err := dump.Walk(ctx, path, l); err != nil {
		return err
	}
	files, own := slices.Sorted(maps.Keys(l.problems)), l.problems[path]
	switch broken := own != nil && own.broken != nil; {
	case broken && alone:
		return *own.broken
	case l.found, broken:
	case len(files) > 0:
		return fmt.Errorf("%s holds no Kubernetes objects that can be read: %w", path, l.problems[files[0]].first[0])
	default:
		return fmt.Errorf("%s holds no Kubernetes objects: name a must-gather, or YAML or JSON from \"get -o yaml\"", path)
	}
	for file, problems := range l.problems {
		if problems.broken != nil && (file == path || coreFile.MatchString(strings.TrimPrefix(file, path))) {
			l.kept.Damaged = append(l.kept.Damaged, file)
		}
		for _, problem := range problems.first {
			if problem.Broken {
				l.warnf("%v; the matrix may be incomplete", problem)
			} else {
				l.warnf("%v", problem)
			}
		}
		if more := problems.count - len(problems.first); more > 0 {
			l.warnf("%s: and %d more problems", file, more)
		}
	}
	return nil
}

func (l *loader) Object(o dump.Object) {
	var learnt fact
	k := kindOf(o.APIVersion, o.Kind)
	if k != nil && (k.words == nil || o.Mentions(k.words...)) {
		var err error
		learnt, err = k.reader.dumped(o)
		if problem, is := errors.AsType[dump.Problem](err); is {
			if !problem.Broken {
				problem.Err = fmt.Errorf("this %s was read only in part, so its ports may be missing: %w", o.Kind, problem.Err)
			}
			l.Problem(problem)
		}
	}
	if k == nil && o.APIVersion != "" && !kindName.MatchString(o.Kind) {
		l.Problem(dump.Problem{Place: o.Place, Err: fmt.Errorf("%.60q cannot be a kind, and was passed over", o.Kind)})
	}
	// YAML has no end mark, but a pod that was saved from a cluster has a status, which comes after its spec.
	if k == podKind && !o.Mentions("status:", `"status"`) && o.Mentions("resourceVersion:") {
		l.Problem(dump.Problem{Place: o.Place, Err: errors.New("this Pod has no status, and so may be cut off")})
	}
	l.add(learnt, func(*builder) {
		l.found, l.present[k] = true, true
		if k == podKind {
			l.podNamespaces[o.Namespace] = true
			l.byNamespace = l.byNamespace || strings.Contains("/"+filepath.ToSlash(o.File), "/namespaces/"+o.Namespace+"/")
		}
	})
}

func (l *loader) List(list dump.List) {
	k := kindOf(list.APIVersion, list.Kind)
	if list.Kind == "" { // kubectl's lists are all of the kind List, so an empty one has only its file's name
		resource, _, _ := strings.Cut(path.Base(filepath.ToSlash(list.File)), ".")
		if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.resource == resource }); i >= 0 {
			k = kinds[i]
		}
	}
	l.add(func(*builder) {
		l.found, l.present[k] = true, true
		if list.Kind == "ReplicationController" {
			l.controllerLists++
		}
	})
}

func (l *loader) Problem(problem dump.Problem) {
	order := func(a, b dump.Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Error(), b.Error()))
	}
	l.add(func(*builder) {
		file := cmp.Or(l.problems[problem.File], &fileProblems{})
		l.problems[problem.File] = file
		file.count++
		if problem.Broken && (file.broken == nil || order(problem, *file.broken) < 0) {
			file.broken = &problem
		}
		i, _ := slices.BinarySearchFunc(file.first, problem, order)
		file.first = slices.Insert(file.first, i, problem)
		file.first = file.first[:min(len(file.first), problemsPerFile)]
	})
}
